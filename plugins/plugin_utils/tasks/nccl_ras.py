"""Whether to ask NCCL's RAS port, and from which host. It is decided from the stacks that the bundle already has."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..analysis.analyze import analyze_part
from ..analysis.stacks.ranks import read_looks, watched_ranks
from ..bundle import files
from ..run.state import Run


@dataclass
class Question:
    host: str | None = None
    ranks: list[tuple[int, float]] = field(default_factory=list)  # the pid and start of each rank on that host


def question(run: Run) -> Question:
    """The first host's worker decides for all."""
    kept = run.work / "nccl-ras.json"
    with files.locked(run.work / "nccl-ras.lock"):
        if not kept.exists():
            files.write_json(kept, vars(_decide(run)))
    return Question(**files.read_json(kept))


def _decide(run: Run) -> Question:
    if run.check:
        return _none(run, "this is check mode")
    analysis = analyze_part(run.bundle, run.focus.part, with_dumps=False)
    stall = analysis.findings.attempts[-1].stall
    if not stall:
        return _none(run, "no live rank was seen")
    if not stall.is_hung:
        return _none(run, "a question can crash a job, and this one has not been shown to hang")
    looks = read_looks(run.bundle.look_files(run.focus.part), analysis.scope)
    ranks = watched_ranks(looks, analysis.scope)
    hosts = [host for host in dict.fromkeys(rank.host for rank in ranks) if host in run.hosts and not run.is_lost(host)]
    if not hosts:
        return _none(run, "no host with ranks answers")
    # A stalled rank's host is the least likely to answer.
    host = min(hosts, key=lambda host: host in stall.hosts)
    return Question(host, [(rank.process.pid, rank.process.started) for rank in ranks if rank.host == host])


def _none(run: Run, why: str) -> Question:
    run.notes.append(f"NCCL's RAS port was not asked: {why}.")
    run.save()
    return Question()
