"""report.json, from a bundle."""

from __future__ import annotations

import dataclasses
import re
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..bundle.layout import FORMAT, MAIN, Bundle
from ..bundle.manifest import Entry
from ..bundle.records import Gathering, HostRecord, Step
from ..faults.devices import gpu_identities
from ..faults.model import Fault
from ..hostlist import fold, match_inventory
from ..run.state import Run
from ..text import time_text
from ..verdict.analysis import Options, PartAnalysis, analyze_part
from ..verdict_model import Verdict
from .history import history
from .next_steps import next_steps

STATUSES = ("ok", "partial", "unreachable", "timeout", "failed")
_FAULTS_WITH_CONTEXT = 200
Report = dict[str, Any]


def build_report(run: Run, entries: Sequence[Entry], options: Options) -> Report:
    bundle, steps = run.bundle, run.bundle.steps()
    hosts = _latest_records(bundle)
    gatherings = {part: found for part in bundle.parts() if (found := bundle.gathering(part))}
    parts = list(gatherings) or [MAIN] * any(step.faults for step in steps)
    analyses = {
        part: analyze_part(bundle, part, options if part == parts[-1] else Options(), entries) for part in parts
    }
    last = analyses[parts[-1]] if parts else None
    gathering = gatherings[parts[-1]] if gatherings else None
    report: Report = {
        "format": FORMAT,
        "run_id": run.id,
        "task": run.task,
        "created": time_text(time.time()),
        "verdict": verdict_section(
            _final_verdict(last, steps, hosts), gathering.slurm_job if gathering else None, hosts
        ),
        "host_counts": {"total": len(hosts)} | dict.fromkeys(STATUSES, 0) | Counter(host.status for host in hosts),
        "hosts": _hosts_section(hosts, entries, list(analyses.values())),
        "notes": run.notes + [failure for analysis in analyses.values() for failure in analysis.failures],
    }
    if gathering:
        report |= _gathering_sections(gathering, entries, hosts)
    if analyses:
        report |= _analysis_sections(analyses)
    report |= {step.name: step.section for step in steps}
    report["history"] = history(bundle, report)
    report["next_steps"] = next_steps(run, report, gathering)
    return report


def verdict_section(
    verdict: Verdict, slurm_job: dict[str, Any] | None = None, hosts: Sequence[HostRecord] = ()
) -> dict[str, Any]:
    """`exclude` has Slurm's names for the nodes, where those are known."""
    slurm_names = {} if slurm_job else _own_names(hosts)
    slurm_names |= {
        host: node
        for node, host in match_inventory((slurm_job or {}).get("nodes", []), verdict.suspects).items()
        if host
    }
    return dataclasses.asdict(verdict) | {"exclude": fold(slurm_names.get(host, host) for host in verdict.suspects)}


def _own_names(hosts: Sequence[HostRecord]) -> dict[str, str]:
    """What hosts call themselves, where the inventory has their address or that name with a domain."""
    own = {host.name: str(host.facts["hostname"]) for host in hosts if host.facts.get("hostname")}
    uses = Counter(own.values())
    return {
        host.name: name
        for host in hosts
        if uses[name := own.get(host.name, "")] == 1 and re.fullmatch(r"\w[\w.-]*", name)
        if host.name.startswith(f"{name}.") or host.name in host.facts.get("addresses", ())
    }


def _latest_records(bundle: Bundle) -> list[HostRecord]:
    records = sorted((host for part in bundle.parts() for host in bundle.hosts(part)), key=lambda host: host.updated)
    latest = {host.name: host for host in records}
    return sorted(latest.values(), key=lambda host: (host.node_rank or 0, host.name))


def _final_verdict(last: PartAnalysis | None, steps: Sequence[Step], hosts: Sequence[HostRecord]) -> Verdict:
    for step in reversed(steps):
        if step.verdict:
            return Verdict(**{key: value for key, value in step.verdict.items() if key != "exclude"})
    if last:
        return last.verdict
    if unseen := [host.name for host in hosts if host.status != "ok"]:
        return Verdict("unknown", "investigate", f"No logs were read, and not all went well on {fold(unseen)}")
    return Verdict("none", "none", "Nothing speaks against a node; no logs were read")


def _hosts_section(hosts: Sequence[HostRecord], entries: Sequence[Entry], analyses: Sequence[PartAnalysis]) -> Report:
    counts = Counter(entry.host for entry in entries)
    logged_gpus = {host: gpus for analysis in analyses for host, gpus in analysis.judgement.gpus.items()}
    section = {}
    for host in hosts:
        reason = host.reason or (f"{counts[host.name]} files" if counts[host.name] else "answered")
        if host.lost and counts[host.name]:
            reason += f" ({counts[host.name]} of its files were saved before that)"
        sources = {one["scan"]["source"]: one["scan"]["outcome"] for one in host.scans.values() if not one["shared"]}
        section[host.name] = {
            "status": host.status,
            "reason": reason,
            "access_denied": host.access_denied,
            "route_problem": host.route_problem,
            "node_rank": host.node_rank,
            "files": counts[host.name],
            "searched": host.searched,
            "clock_offset": host.facts.get("clock_offset"),
            "sources": sources | {tool: state["outcome"] for tool, state in (host.devices or {}).items()},
            "gpus": _gpus(host, logged_gpus.get(host.name, [])),
        }
    return section


def _gpus(host: HostRecord, logged: list[dict[str, str]]) -> list[dict[str, Any]]:
    """A GPU that fell off the bus is no longer listed by its tool, so the kernel log has to name it."""
    listed = gpu_identities(host.devices or {})
    known = {gpu[key] for gpu in listed for key in ("uuid", "serial")} - {None}
    return [*listed, *(gpu for gpu in logged if known.isdisjoint(gpu.values()))]


def _gathering_sections(gathering: Gathering, entries: Sequence[Entry], hosts: Sequence[HostRecord]) -> Report:
    sections: Report = {
        "window": {"since": gathering.since, "until": gathering.until, "basis": gathering.window_basis},
        "evidence": {
            "files": len(entries),
            "bytes": sum(entry.size for entry in entries),
            "kinds": dict(Counter(entry.kind for entry in entries)),
            "shared_files": sum(entry.host is None for entry in entries) if gathering.live else 0,
            "logs_read": len(gathering.loose_scans)
            + sum(key.startswith("log ") for host in hosts for key in host.scans),
            "traces_in_place": len(gathering.in_place),
            "skipped": sum(len(host.skipped) for host in hosts),
        },
    }
    return sections | ({"slurm_job": gathering.slurm_job} if gathering.slurm_job else {})


def _analysis_sections(analyses: dict[str, PartAnalysis]) -> Report:
    last = list(analyses.values())[-1]
    sections: Report = {
        "faults": [row for part, one in analyses.items() for row in _fault_rows(one.judgement.faults, part)],
        "older_faults": _fault_rows(last.judgement.older_faults, MAIN),
    }
    if recorded := [one.recorder for one in analyses.values() if one.recorder]:
        sections["flight_recorder"] = [dataclasses.asdict(epoch) for result in recorded for epoch in result.epochs]
        sections["skipped_dumps"] = [skipped._asdict() for result in recorded for skipped in result.skipped]
    if last.profile:
        sections["profile"] = dataclasses.asdict(last.profile)
    return sections


def _fault_rows(faults: Sequence[Fault], part: str) -> list[dict[str, Any]]:
    return [
        vars(fault) | {"part": part, "context": fault.context if index < _FAULTS_WITH_CONTEXT else []}
        for index, fault in enumerate(faults)
    ]
