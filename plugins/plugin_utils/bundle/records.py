"""What a bundle remembers besides the files: about each host, each gathering, and each step that ran."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...module_utils.quoting import quote

LOST = ("unreachable", "timeout", "failed")
# Starts the key, in HostRecord.scans, of a path that was refused. It holds only until the host is listed again.
REFUSED = "refused "


def log_key(source: str) -> str:
    """The key of a job log in HostRecord.scans."""
    return f"log {source}"


def scan_worth(kept: dict[str, Any]) -> tuple[bool, float]:
    """Of several scans of one log, the newest whole one counts."""
    return kept["scan"]["outcome"] == "read", kept["at"]


@dataclass
class HostRecord:
    name: str
    node_rank: int | None = None
    pass_id: str = ""  # the ansible-playbook run that last tried this host
    updated: float = 0
    answered: bool = False
    lost: str | None = None  # one of LOST
    lost_reason: str = ""
    access_denied: bool = False  # the host itself refused the login, or answered and could not run the module
    route_problem: bool = False  # the failure was not shown to be the host's own: a jump host's, for example
    problems: list[str] = field(default_factory=list)  # each makes the host `partial`
    facts: dict[str, Any] = field(default_factory=dict)
    searched: list[str] = field(default_factory=list)
    skipped: list[dict[str, Any]] = field(default_factory=list)
    scans: dict[str, dict[str, Any]] = field(default_factory=dict)
    devices: dict[str, Any] | None = None

    @property
    def status(self) -> str:
        return self.lost or ("partial" if self.problems else "ok")

    @property
    def is_dead(self) -> bool:
        """Only such a loss is evidence against the host."""
        return bool(self.lost) and not self.access_denied and not self.route_problem

    @property
    def reason(self) -> str:
        if self.lost:
            return self.lost_reason
        more = f" (and {len(self.problems) - 3} more)" if len(self.problems) > 3 else ""
        return "; ".join(self.problems[:3]) + more

    def begin_pass(self, pass_id: str) -> None:
        """Forget how an earlier run went, but not the evidence that it saved."""
        if self.pass_id != pass_id:
            self.pass_id, self.answered, self.problems = pass_id, False, []
            self.lost, self.lost_reason, self.access_denied, self.route_problem = None, "", False, False

    def keep_evidence_of(self, stored: HostRecord) -> None:
        for key, kept in stored.scans.items():
            if not key.startswith(REFUSED):
                self.scans[key] = max(self.scans.get(key, kept), kept, key=scan_worth)
        self.facts, self.devices = self.facts or stored.facts, self.devices or stored.devices

    def add_problem(self, problem: str) -> None:
        problem = quote(problem)
        if problem not in self.problems[-100:]:
            self.problems.append(problem)


@dataclass
class Gathering:
    """What one round of evidence is about."""

    since: float | None = None  # the window for faults
    until: float | None = None
    window_basis: str = ""
    live: bool = True  # False for loose files
    slurm_job: dict[str, Any] | None = None
    scraped: bool = False  # kernel logs and devices were read too
    running: tuple[float, float] | None = None  # a host that booted between these times was rebooted under the job
    loose_scans: dict[str, dict[str, Any]] = field(default_factory=dict)  # of loose logs that belong to no host
    in_place: list[dict[str, Any]] = field(default_factory=list)  # loose traces, analysed where they lie
    skipped: list[dict[str, Any]] = field(default_factory=list)  # loose files of no host that could not be read


@dataclass
class Step:
    """What a step such as cleanup, job or bisect adds to the report."""

    name: str  # its key in report.json
    section: Any
    lines: list[str] = field(default_factory=list)  # for the summary
    faults: list[dict[str, Any]] = field(default_factory=list)  # Faults that join the judgement
    verdict: dict[str, Any] | None = None  # a Verdict that replaces the one drawn from the evidence
    failure: str | None = None  # why the playbook must exit non-zero
    summary_file: str | None = None  # the whole of summary.txt, where the step has its own format
    pass_id: str = ""
