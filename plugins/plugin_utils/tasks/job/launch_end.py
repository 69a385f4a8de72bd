"""What our launcher saw of an attempt, as a finding for the decision."""

from __future__ import annotations

from ...model.findings import LaunchEnd, LaunchResult
from ...model.verdict import Verdict
from ..launch.model import FAIL, NODE_LOST, PASS, STALLED, TIME_LIMIT, LaunchRecord
from .journal import COMPLETED, FAILED, TIMEOUT

_RESULTS = {
    PASS: LaunchResult.PASSED,
    FAIL: LaunchResult.FAILED,
    TIME_LIMIT: LaunchResult.TIME_LIMIT,
    STALLED: LaunchResult.STALLED,
    NODE_LOST: LaunchResult.MEMBER_LOST,
}


def status(outcome: LaunchRecord) -> str:
    return {PASS: COMPLETED, TIME_LIMIT: TIMEOUT, STALLED: TIMEOUT}.get(outcome.status, FAILED)


def launch_end(outcome: LaunchRecord) -> LaunchEnd:
    return LaunchEnd(
        _RESULTS.get(outcome.status) or _why_not_run(outcome),
        outcome.reason,
        tuple(outcome.members),
        outcome.started,
        outcome.noticed,
        outcome.first_failed,
        tuple(outcome.lost),
        tuple(outcome.not_ended),
    )


def offenders(outcome: LaunchRecord, verdict: Verdict) -> list[str]:
    """The nodes to look at, whether or not they are to blame."""
    if outcome.status == PASS:
        return []
    unfinished = [name for name, member in outcome.members.items() if member.exit_status != 0]
    named = list(dict.fromkeys([*outcome.lost, *(verdict.suspects or verdict.origin)]))
    return named or (unfinished if status(outcome) == TIMEOUT else [])


def _why_not_run(outcome: LaunchRecord) -> LaunchResult:
    if outcome.slurm_state == "PREEMPTED":
        return LaunchResult.PREEMPTED
    by_slurm = outcome.slurm_state or outcome.reason.startswith(("srun", "still in Slurm"))
    return LaunchResult.REFUSED_BY_SLURM if by_slurm else LaunchResult.NOT_RUN
