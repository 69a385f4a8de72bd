"""The job's attempts, and which lines of which log belong to each."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.hosts import HostNames
from ..model.logs import Log
from ..model.scope import Attempt, Passage
from ..slurm.model import SlurmAttempt
from .clocks import Clocks
from .job_names import attempt_in_path
from .requeues import passages_by_attempt
from .runs import LogRun, split_into_runs
from .whole_runs import numbered_by_placement


def from_slurm(known: Sequence[SlurmAttempt], logs: Sequence[Log], names: HostNames, clocks: Clocks) -> list[Attempt]:
    """For a job that Slurm has run more than once."""
    attempts = [
        Attempt(index + 1, [names.find(node) or node for node in _certain_nodes(each)], each.start, each.end, index)
        for index, each in enumerate(known)
    ]
    for log in logs:
        for place, passage in passages_by_attempt(log, known, clocks):
            attempts[place].passages.append(passage)
    return attempts


def from_logs(logs: Sequence[Log], clocks: Clocks, by_file_names: bool) -> list[Attempt]:
    """Where no scheduler tells of earlier attempts: from numbered files, or from the runs that a log holds."""
    numbered = {log: number for log in logs if log.is_file and (number := attempt_in_path(log.source)) is not None}
    numbered = numbered or numbered_by_placement(logs)
    if by_file_names and len(numbers := sorted(set(numbered.values()))) > 1:
        attempts = {number: Attempt(place) for place, number in enumerate(numbers, 1)}
        for log in logs:
            attempts[numbered.get(log, numbers[-1])].passages.append(Passage(log))
        return list(attempts.values())
    runs = {log: split_into_runs(log) for log in logs}
    longest = max(logs, key=lambda log: len(runs[log]), default=None)
    if longest is None:
        return [Attempt(1)]
    in_order = [Attempt(number, is_a_retry=run.is_retried) for number, run in enumerate(runs[longest], 1)]
    for log in logs:
        skipped = _later_attempts_missed(log, runs[log], longest, runs[longest], clocks)
        for attempt, run in zip(in_order[::-1][skipped:], runs[log][::-1], strict=False):
            attempt.passages.append(Passage(log, run.after_line, run.before_line))
    return in_order


def _certain_nodes(attempt: SlurmAttempt) -> list[str]:
    """Without accounting, only some of an earlier attempt's nodes are known, and those must not pass for all."""
    return attempt.nodes if attempt.recorded or len(attempt.nodes) > 1 or attempt.failed_nodes else []


def _later_attempts_missed(log: Log, own: list[LogRun], longest: Log, every: list[LogRun], clocks: Clocks) -> int:
    """How many of the newest attempts wrote nothing to this log, as when its host was replaced."""
    spare = len(every) - len(own)
    endings = [hit for hit in log.hits if hit.ends_a_process and (hit.last.line or 0) > own[-1].after_line]
    if not spare or not endings:
        return 0
    dated, last_time = clocks.dated_lines(longest), max((time for _, time in clocks.dated_lines(log)), default=None)
    if dated and last_time is not None:
        starts = [min((time for line, time in dated if line > run.after_line), default=0) for run in every]
        return min(spare, sum(start > last_time for start in starts[1:]))
    newest_failed = any(hit.ends_a_process and (hit.last.line or 0) > every[-1].after_line for hit in longest.hits)
    return 0 if newest_failed else 1
