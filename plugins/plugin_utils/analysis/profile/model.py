"""What the analysis of profiler traces takes and gives. `dataclasses.asdict(Profile)` is the report's section."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class TraceFile:
    """`name` is relative, without the per-host folder. `host` is None for a shared or loose file."""

    path: Path
    name: str
    host: str | None = None
    clock_offset: float | None = None  # how many seconds the host's clock is ahead, where that was measured


@dataclass(frozen=True)
class Thresholds:
    max_step_ms: float | None = None
    min_compute_ratio: float | None = None
    min_overlap_ratio: float | None = None
    max_step_variation: float | None = None


@dataclass
class Statistics:
    count: int
    mean: float
    deviation: float
    minimum: float
    maximum: float


@dataclass
class Kernel:
    name: str
    count: int
    total_us: float


@dataclass
class RankProfile:
    """One rank over all its files. `device` is gpu, or cpu when they hold no GPU activity."""

    rank: int
    rank_source: str  # contents, name, host or assumed
    host: str | None
    device: str
    files: list[str]
    partial: bool
    notes: list[str]
    span_us: float
    compute_us: float
    non_compute_us: float
    idle_us: float
    communication_us: float
    exposed_communication_us: float
    memory_us: float
    compute_pct: float
    overlap_pct: float | None
    step_ms: Statistics | None
    peak_memory_bytes: int | None
    kernel_counts: dict[str, int]
    top_kernels: list[Kernel]


@dataclass
class Straggler:
    """Medians over the steps in which the others waited for this rank."""

    rank: int
    host: str | None
    collective_ms: float
    peer_collective_ms: float
    slow_steps: int
    compared_steps: int


@dataclass
class ThresholdResult:
    """`outcome` is pass, fail, or unknown when the traces do not hold the figure."""

    name: str
    limit: float
    value: float | None
    outcome: str


@dataclass
class SkippedTrace:
    name: str
    host: str | None
    reason: str


@dataclass
class Profile:
    summary: str
    ranks: list[RankProfile] = field(default_factory=list)
    world_size: int | None = None
    missing_ranks: list[int] = field(default_factory=list)
    stragglers: list[int] = field(default_factory=list)
    straggler_evidence: list[Straggler] = field(default_factory=list)
    statistics: dict[str, Statistics] = field(default_factory=dict)
    thresholds: list[ThresholdResult] = field(default_factory=list)
    skipped: list[SkippedTrace] = field(default_factory=list)
