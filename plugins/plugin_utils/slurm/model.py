"""What Slurm knows about a job and its nodes, as plain data that a bundle can store."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Outage:
    """A node that is, or was, down, drained or not responding."""

    state: str
    reason: str
    time: float | None  # when the reason was set


@dataclass
class Attempt:
    """An earlier run of a requeued job."""

    state: str
    nodelist: str
    start: float | None
    end: float | None


@dataclass
class SlurmJob:
    """The newest run of a job that got nodes. Times are epoch seconds."""

    id: str  # as squeue prints it: 81234, 81234_5 or 81234+1
    raw_id: str  # as in SLURM_JOB_ID and the job's cgroup
    state: str
    nodes: list[str] = field(default_factory=list)
    start: float | None = None
    end: float | None = None
    running: bool = False
    logs: list[str] = field(default_factory=list)  # globs, as triage_logs
    logs_guessed: bool = False  # Slurm no longer has the path, so these may match nothing
    work_dir: str | None = None
    name: str | None = None
    user: str | None = None
    uid: str | None = None  # Slurm's own machine may know the user by no name
    reason: str | None = None
    restarts: int = 0
    requeued: bool = False  # this run is over and the job waits for another
    exit_code: int | None = None
    signal: int | None = None
    failed_node: str | None = None
    component_ids: list[str] = field(default_factory=list)  # the raw id of each part; several in a heterogeneous job
    earlier: list[Attempt] = field(default_factory=list)
    outages: dict[str, Outage] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what could not be read

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> SlurmJob:
        """The inverse of dataclasses.asdict."""
        job = cls(**data)
        job.earlier = [Attempt(**attempt) for attempt in data.get("earlier", [])]
        job.outages = {node: Outage(**outage) for node, outage in data.get("outages", {}).items()}
        return job
