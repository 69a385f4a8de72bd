"""One verdict from everything that the logs, the devices and the scheduler said."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from ...module_utils.redact import redact
from ..verdict_model import Verdict
from .blame import Blame, avoid_leftovers, cite, most, names, names_no_node, shared_endpoint
from .catalog import Catalog
from .catalog.signature import Signature
from .evidence import FaultEvidence, HostFacts, Judgement, ScannedSource
from .findings import Finding, gather, since_last_reset
from .model import Fault
from .order import UNREACHABLE, in_time, victims
from .places import Places
from .processes import mark_provoked, mark_strangers
from .state import LEFTOVER, OUTAGE, PENDING, kind_of, sort_states

__all__ = ["FaultEvidence", "HostFacts", "Judgement", "ScannedSource", "judge"]

_ROLES = ("cause", "symptom", "info")
_DEAD = Signature(
    UNREACHABLE,
    "node",
    "The host does not answer and its peers lost it; run elsewhere, and read its console or BMC log.",
    "no answer from the host, and its peers lost it",
    widespread="network",
)
_SILENT = Signature(
    UNREACHABLE,
    "unknown",
    "The host does not answer, so nothing on it was checked; find out why.",
    "no answer from the host",
)


def judge(evidence: FaultEvidence, catalog: Catalog) -> Judgement:
    places = Places(evidence)
    everything = gather(evidence, catalog, places)
    _mask_secrets([each.fault for each in everything])
    inside = [each for each in everything if each.window == "inside" and not each.signature.resets]
    old = since_last_reset(everything, evidence.hosts)
    events = [each for each in inside if not kind_of(each)]
    states = [each for each in inside if kind_of(each) in (PENDING, OUTAGE)]
    leftovers = [each for each in inside if kind_of(each) == LEFTOVER]
    provoked, strangers = mark_provoked(events), mark_strangers(events, evidence)
    counted = bool(evidence.hosts) or any(source.host for source in evidence.scans)

    def decide(findings: list[Finding]) -> tuple[Verdict, Finding] | None:
        return Blame(findings, places.hosts, counted).decide()

    lost = _lost(evidence.hosts)
    said = decide(events)
    dead = _missed(lost, events, places.hosts, said[0]) if said else []
    said = decide(events + dead) if dead else said
    competing, repeating, apart = sort_states(states, events, old, said)
    said = decide(events + competing + dead) if competing else said
    verdict, first = said or decide(leftovers) or _without_failure(evidence, lost)
    if not first or first.signature is not _DEAD:
        dead = [each for each in dead if each.host in verdict.suspects and first and names_no_node(first)]
    silent = [_unreachable(host, lost[host], _SILENT) for host in sorted(lost.keys() - {each.host for each in dead})]
    findings = events + competing + repeating + leftovers + dead + silent
    older = apart + [each for each in old if each.signature.lasting and each.fault.role == "cause"]
    for each in findings + older:
        each.fault.title = each.signature.words

    few = not most(len({each.host for each in leftovers}), len(places.hosts), counted)
    unusable = [each.fault for each in leftovers if few]
    avoid_leftovers(verdict, unusable)
    verdict.reasons += _passed_over(provoked, strangers if verdict.cause in ("unknown", "none") else [], first)
    verdict.reasons += _gaps(evidence) + _set_apart(apart, older)
    if not first:
        verdict.reasons += _outside_window([each for each in everything if each.window != "inside"])
    findings.sort(key=lambda each: (each is not first, _ROLES.index(each.fault.role), in_time(each)))
    return Judgement(
        verdict,
        [each.fault for each in findings],
        [each.fault for each in sorted(older, key=in_time)],
        dict(sorted(places.rank_hosts.items())),
        first.fault if first else None,
        _gpus(evidence, places),
        unusable,
    )


def _lost(hosts: dict[str, HostFacts]) -> dict[str, HostFacts]:
    return {
        host: facts
        for host, facts in hosts.items()
        if facts.status in ("unreachable", "timeout") and not facts.access_denied and not facts.route_problem
    }


def _missed(lost: dict[str, HostFacts], events: list[Finding], hosts: Collection[str], said: Verdict) -> list[Finding]:
    """A host that does not answer may be the cause when its peers missed someone, as of the time when they did."""
    complaints = victims(events) or [each for each in events if names_no_node(each)]
    if not lost or not complaints:
        return []
    endpoint = shared_endpoint(events, hosts)
    began = said.origin if said.cause == "unknown" else []
    candidates = [endpoint.name] if endpoint and endpoint.name in hosts else began or list(lost)
    # A host that still wrote of missing its peers outlived the failure.
    alive = {each.host for each in complaints if each.signature.shows}
    time = complaints[0].fault.time
    return [_unreachable(host, lost[host], _DEAD, time) for host in candidates if host in lost and host not in alive]


def _unreachable(host: str, facts: HostFacts, signature: Signature, time: float | None = None) -> Finding:
    text = redact(facts.reason or facts.status)
    fault = Fault(host, "connection", None, UNREACHABLE, signature.cause, text, 1, signature.advice, time)
    return Finding(fault, signature, None, None, time)


def _passed_over(provoked: list[Finding], strangers: list[Finding], first: Finding | None) -> list[str]:
    """The kernel's lines that look like a cause, one a host."""
    reasons = []
    for lines, why in (
        (provoked, "This followed a program's own fault, but check the GPU before the next job"),
        (strangers, "Nothing ties this process to the job"),
    ):
        cited = {each.host: f"{why}: {cite(each)}" for each in reversed(lines) if each is not first}
        reasons += sorted(cited.values())[:3]
    return reasons


def _set_apart(undated: list[Finding], older: list[Finding]) -> list[str]:
    hosts = {each.host for each in older if each.host and each not in undated}
    reasons = [f"Faults from before the job may still await a reset on {names(hosts)}."] if hosts else []
    by_title = defaultdict(set)
    for each in undated:
        by_title[each.signature.words].add(str(each.host))
    return reasons + [
        f"Not tied to this job's failure, but check {names(hosts)} before the next job: {title}."
        for title, hosts in by_title.items()
    ]


def _mask_secrets(faults: list[Fault]) -> None:
    masked: dict[str, str] = {}
    for fault in faults:
        for line in {fault.text, *fault.context}.difference(masked):
            masked[line] = redact(line)
        fault.text, fault.context = masked[fault.text], [masked[line] for line in fault.context]


def _without_failure(evidence: FaultEvidence, lost: Collection[str]) -> tuple[Verdict, None]:
    """`none` only when enough was read to say so."""
    if lost:
        headline = f"Cause unknown: no fault was found, but there is no answer from {names(lost)}"
        return Verdict("unknown", "investigate", headline, advice=_SILENT.advice, signature=UNREACHABLE), None
    reached = all(facts.status in ("ok", "partial") and not facts.access_denied for facts in evidence.hosts.values())
    if reached and not evidence.scans:
        advice = "To look for faults, run postmortem or scrape_faults, or give analyze the job's logs."
        return Verdict("unknown", "investigate", "Cause unknown: no log was read", advice=advice), None
    read = [source for source in evidence.scans if source.scan["outcome"] == "read"]
    files = [source for source in evidence.scans if source.scan.get("kind") != "records"]
    failures = [source.scan for source in evidence.scans if source.scan["outcome"] not in ("read", "absent")]
    # Most sites keep the kernel log from ordinary users, which leaves a job's own logs no less clean.
    kernel_denied = [scan for scan in failures if (scan.get("kind"), scan["outcome"]) == ("records", "denied")]
    covered = {source.host for source in read}
    blind = (
        not any(source.scan.get("lines") or source.scan.get("kind") == "records" for source in read)
        or (files and not any(source.scan["outcome"] == "read" for source in files))
        or len(failures) > len(kernel_denied)
        or not reached
        or (None not in covered and any(source.host not in covered for source in evidence.scans))
    )
    if blind:
        headline = "Cause unknown: no fault was found, but too little was read"
        return Verdict("unknown", "investigate", headline, advice="Make what is missing readable, and run again."), None
    unseen = "; kernel logs could not all be read" if kernel_denied else ""
    return Verdict("none", "none", f"No fault found in what was read{unseen}"), None


def _outside_window(findings: list[Finding]) -> list[str]:
    """A window that missed the job looks just like a healthy job."""
    missed = [each.fault for each in findings if each.fault.role != "info" and each.signature.log == "job"]
    if not missed:
        return []
    where = f"{missed[0].source}:{missed[0].line}" if missed[0].line else missed[0].source
    return [f"Failures outside the window were ignored, as at {where}; triage_since and triage_until set it."]


def _gaps(evidence: FaultEvidence) -> list[str]:
    """What could not be looked at."""
    gaps: dict[str, set[str]] = defaultdict(set)
    for host, facts in evidence.hosts.items():
        if facts.access_denied:
            gaps["The login was refused, which is a matter of access and not a fault, on"].add(host)
        elif facts.status not in ("ok", "partial"):
            gaps[f"Nothing could be checked ({facts.status}) on"].add(host)
    loose = []
    for source in evidence.scans:
        outcome = source.scan["outcome"].replace("_", " ")
        if outcome not in ("read", "absent") and source.host:
            what = "A log file" if source.scan.get("kind") != "records" else f"The source {source.scan['source']}"
            gaps[f"{what} could not be read in full ({outcome}) on"].add(source.host)
        elif outcome not in ("read", "absent"):
            loose.append(f"{source.scan['source']} could not be read in full: {source.scan['reason'] or outcome}.")
    return [f"{gap} {names(hosts)}." for gap, hosts in gaps.items()] + loose[:5]


def _gpus(evidence: FaultEvidence, places: Places) -> dict[str, list[dict[str, str]]]:
    gpus: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    drivers = {}
    for source in evidence.scans:
        for tie in source.scan.get("ties", ()):
            identity = {key: tie[key] for key in ("uuid", "serial", "driver") if key in tie}
            host = places.hosts_of(source, tie)[0] if identity else None
            if host and "driver" in identity:
                drivers[host] = identity
            elif host and "gpu" in tie:
                gpus[host].setdefault(tie["gpu"], {"gpu": tie["gpu"]}).update(identity)
    return {host: [gpu | drivers.get(host, {}) for gpu in found.values()] for host, found in gpus.items()}
