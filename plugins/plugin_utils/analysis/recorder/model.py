"""What the analysis of Flight Recorder dumps takes and gives. Sets of ranks that can be large are folded: "0-6,9"."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...model.findings import WaitKind


@dataclass(frozen=True)
class DumpFile:
    path: Path
    name: str  # the path to cite, without the per-host folder; rank, quorum and attempt are read from it
    host: str | None  # None for a shared or loose file
    modified: float
    clock_offset: float | None = None  # how far the host's clock is ahead, where that was measured


class SkippedDump(NamedTuple):
    name: str
    host: str | None
    reason: str


@dataclass
class Collective:
    operation: str  # such as all_reduce or recv
    sequence: int
    group: str  # the group's description where it has one, else its name
    group_name: str
    tensors: str  # such as "Float[4096]"


@dataclass
class Link:
    """Ranks that are held up in one call, and the ranks that they wait for."""

    ranks: str
    collective: Collective
    waits_for: str  # empty when the call lacks nobody
    reason: str  # blocked (they wait in another call), or the outcome of the finding that the chain ends in
    code: str | None


@dataclass
class WaitRoot:
    """One root of the waiting. A job can have several at once."""

    outcome: WaitKind
    summary: str
    culprit_ranks: list[int] = field(default_factory=list)
    candidate_ranks: list[int] = field(default_factory=list)  # where to look when no rank can be blamed
    collective: Collective | None = None
    code: str | None = None


@dataclass
class Epoch:
    """One run, attempt or quorum: an entry of flight_recorder[] in report.json."""

    epoch: int  # the quorum id, else the attempt's number, else the position among the epochs, from 0
    outcome: WaitKind
    summary: str
    culprit_ranks: list[int] = field(default_factory=list)
    culprit_hosts: list[str] = field(default_factory=list)
    candidate_ranks: list[int] = field(default_factory=list)
    candidate_hosts: list[str] = field(default_factory=list)
    collective: Collective | None = None
    code: str | None = None  # the user's line that made that call
    culprit_code: str | None = None  # where the culprit was instead; only the training helper records it
    wait_began: float | None = None  # epoch seconds, by the clock of the rank that waited longest
    chain: list[Link] = field(default_factory=list)  # from the root outwards
    links_omitted: int = 0
    findings: list[WaitRoot] = field(default_factory=list)
    waiting_ranks: str = ""
    missing_ranks: list[int] = field(default_factory=list)
    uncollected_ranks: list[int] = field(default_factory=list)  # the missing ranks whose host was not collected
    quorum: int | None = None
    attempt: int | None = None
    dumps: int = 0
    last_activity: float | None = None  # epoch seconds of the newest call
    evidence: list[str] = field(default_factory=list)  # the dumps that show the first finding
    notes: list[str] = field(default_factory=list)


@dataclass
class RecorderResult:
    epochs: list[Epoch] = field(default_factory=list)  # oldest first
    skipped: list[SkippedDump] = field(default_factory=list)
