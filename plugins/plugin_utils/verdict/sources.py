"""A bundle's records and logs, in the form that the fault judgement takes."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from ...module_utils.logscan.scanner import LogFile, Scanner
from ..bundle.layout import Bundle
from ..bundle.manifest import Entry
from ..bundle.records import Gathering, HostRecord, log_key, scan_worth
from ..faults.catalog import Catalog
from ..faults.devices import device_faults, reboot_fault
from ..faults.judge import FaultEvidence, HostFacts, ScannedSource
from ..faults.model import Fault
from ..hostlist import match_inventory
from ..parallel import parallel_map, worker_count
from ..slurm.findings import job_faults
from ..slurm.model import SlurmJob
from .named_paths import hosts_in_paths

_LOCAL_PATIENCE = 120
_LOGS_WORTH_A_PROCESS, _LOGS_AT_ONCE = 200, 2000


def fault_evidence(
    bundle: Bundle, gathering: Gathering, hosts: Sequence[HostRecord], entries: Sequence[Entry], catalog: Catalog
) -> FaultEvidence:
    facts = {host.name: _facts(host) for host in hosts}
    stored = _stored_scans(gathering, hosts)
    unscanned = [
        entry
        for entry in entries
        if entry.kind == "log" and not entry.superseded and not _is_scanned(entry, stored)
        if gathering.since is None or entry.mtime_ns / 1e9 - _offset(facts, entry.host) >= gathering.since
    ]
    root, clocks = str(bundle.root), functools.cache(lambda host: _window_on(gathering, facts.get(host)))
    logs = [LogFile(f"{root}/{entry.path}", *clocks(entry.host)) for entry in unscanned]
    for entry, scan in zip(unscanned, scan_logs(logs, catalog), strict=True):
        scan["source"] = entry.source
        stored[entry.host, log_key(entry.source)] = ScannedSource(scan, entry.host, entry.mtime_ns / 1e9)
    named = hosts_in_paths((one.scan["source"] for one in stored.values() if one.host is None), facts)
    oldest_first = sorted(stored.items(), key=lambda item: item[1].modified or 0)
    telling = {_what_it_tells(key, one, named): one for key, one in oldest_first}
    scans = [
        ScannedSource(one.scan, one.host or named.get(one.scan["source"]), one.modified)
        for _, one in sorted(telling.items())
    ]
    return FaultEvidence(scans, facts, gathering.since, gathering.until, _state_faults(gathering, hosts, facts))


def _what_it_tells(key: tuple[str | None, str], one: ScannedSource, named: dict[str, str]) -> tuple[str, str, str]:
    """A quiet log shows only that its host's logs were read, and when the job last wrote: the newest speaks for all."""
    scan, owner = one.scan, key[0] or ""
    if scan["outcome"] != "read" or scan.get("kind") != "file" or scan.get("hits") or scan.get("ties"):
        return owner, key[1], ""
    return owner, "quiet" if scan.get("lines") else "empty", named.get(scan["source"], "")


def scan_logs(logs: Sequence[LogFile], catalog: Catalog) -> list[dict[str, Any]]:
    """Scan files on the controller."""
    if not logs:
        return []
    scan = functools.partial(Scanner(catalog.for_hosts()).scan_own_files, timeout=_LOCAL_PATIENCE)
    share = min(_LOGS_AT_ONCE, max(_LOGS_WORTH_A_PROCESS, -(-len(logs) // worker_count())))
    shares = [logs[start : start + share] for start in range(0, len(logs), share)]
    return list(itertools.chain.from_iterable(parallel_map(scan, shares)))


def _facts(host: HostRecord) -> HostFacts:
    known, offset = host.facts, host.facts.get("clock_offset", 0)
    return HostFacts(
        status=host.status,
        reason=host.reason,
        access_denied=host.access_denied and host.status != "failed",
        route_problem=host.route_problem,
        clock_offset=offset,
        utc_offset=known.get("utc_offset"),
        aliases=[name for name in (known.get("hostname"), *known.get("addresses", ())) if name],
        node_rank=host.node_rank,
        booted=known["boot_time"] - offset if known.get("boot_time") else None,
    )


def _offset(facts: dict[str, HostFacts], host: str | None) -> float:
    return facts[host].clock_offset if host in facts else 0


def _window_on(gathering: Gathering, host: HostFacts | None) -> tuple[float | None, float | None, float | None]:
    """The window's ends on a host's clock, and that clock's zone."""
    offset = host.clock_offset if host else 0
    since, until = (None if end is None else end + offset for end in (gathering.since, gathering.until))
    return since, until, host.utc_offset if host else None


def _stored_scans(gathering: Gathering, hosts: Sequence[HostRecord]) -> dict[tuple[str | None, str], ScannedSource]:
    kept: list[tuple[str | None, str, dict[str, Any]]] = [(None, *item) for item in gathering.loose_scans.items()]
    kept += [(None if one["shared"] else host.name, key, one) for host in hosts for key, one in host.scans.items()]
    kept.sort(key=lambda item: scan_worth(item[2]))
    return {(owner, key): ScannedSource(one["scan"], owner, one["modified"]) for owner, key, one in kept}


def _is_scanned(entry: Entry, stored: dict[tuple[str | None, str], ScannedSource]) -> bool:
    found = stored.get((entry.host, log_key(entry.source)))
    return bool(found and found.scan["outcome"] == "read" and (found.modified or 0) >= entry.mtime_ns / 1e9)


def _state_faults(gathering: Gathering, hosts: Sequence[HostRecord], facts: dict[str, HostFacts]) -> list[Fault]:
    faults = device_faults({host.name: host.devices for host in hosts if host.devices})
    if gathering.scraped and gathering.running:
        rebooted = [fault for name in facts if (fault := reboot_fault(name, facts[name].booted, *gathering.running))]
        # Without the job's own times, a boot of most hosts is as likely to be maintenance after it.
        faults += rebooted if gathering.slurm_job or 2 * len(rebooted) <= len(facts) else []
    if gathering.slurm_job:
        job = SlurmJob.from_dict(gathering.slurm_job)
        names = match_inventory(job.nodes, list(facts))
        for fault in job_faults(job):
            fault.host = names.get(fault.host or "") or fault.host
            faults.append(fault)
    return faults
