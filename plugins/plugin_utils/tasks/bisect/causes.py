"""What the fault catalog finds in the logs of failed trials."""

from __future__ import annotations

from ....module_utils.logscan.scanner import LogFile, Scanner
from ...analysis.analyze import analyze_gathered
from ...analysis.attempt import OtherSources
from ...catalog import load_catalog
from ...decision.decide import decide
from ...decision.listing import listed_faults
from ...model.findings import Fault, LaunchEnd, LaunchResult, Role
from ...model.hosts import Host
from ...run.state import Run
from ...scope.scans import read_scan
from ...scope.work_out import Gathered
from ...settings.collection import Analysis
from ...settings.common import HostSettings
from .journal import TrialEntry
from .search import Status


def find_faults(run: Run, entries: list[TrialEntry]) -> dict[int, list[Fault]]:
    """By trial, each with its deciding fault first."""
    failed = [entry for entry in entries if entry.status in (Status.FAIL, Status.HANG)]
    if not failed:
        return {}
    catalog = load_catalog(run.settings(Analysis).catalog)
    logs = [LogFile(str(run.bundle.root / path)) for entry in failed for _, path in entry.logs]
    scans = iter(Scanner(catalog.for_hosts()).scan_files(logs, run.settings(HostSettings).timeout))
    faults = {}
    for entry in failed:
        read = [read_scan(next(scans) | {"source": path}, catalog, host) for host, path in entry.logs]
        hosts = [Host(name, node_rank=rank) for rank, name in enumerate(entry.nodes)]
        result = LaunchResult.TIME_LIMIT if entry.status == Status.HANG else LaunchResult.FAILED
        launch = LaunchEnd(result, entry.reason, tuple(entry.nodes), started=0)
        gathered = Gathered(read, hosts, live=True, launched_on=list(entry.nodes))
        analysis = analyze_gathered(gathered, OtherSources(launch=launch), catalog)
        found = listed_faults(analysis.findings, decide(analysis.scope, analysis.findings))
        faults[entry.index] = [fault for fault in found if fault.role != Role.INFO]
    return faults
