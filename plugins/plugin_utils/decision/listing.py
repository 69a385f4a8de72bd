"""The faults behind a verdict, in the order in which a reader wants them."""

from __future__ import annotations

import math

from ..model.findings import Fault, Findings, Role
from ..model.timing import in_time
from ..model.verdict import Verdict


def listed_faults(findings: Findings, verdict: Verdict) -> list[Fault]:
    """Those that decide, then causes, symptoms and information, each in the order of time."""
    apart = set(map(id, verdict.set_apart))
    deciding = {(fault.host, fault.source, fault.line, fault.signature) for fault in verdict.deciding}
    every = in_time(
        each
        for found in findings.attempts
        for each in (*found.events, *found.states, *found.leftovers, *found.reboots, *found.dead_hosts)
    )
    rest = [
        each.fault
        for each in every
        if id(each.fault) not in apart
        if (each.host, each.fault.source, each.fault.line, each.fault.signature) not in deciding
    ]
    roles = list(Role)
    return [*verdict.deciding, *sorted(rest, key=lambda fault: roles.index(Role(fault.role)))]


def older_faults(verdict: Verdict) -> list[Fault]:
    return sorted(verdict.set_apart, key=lambda fault: fault.time or math.inf)
