"""What one rank does, and when it last got anywhere."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import pairwise

from ....module_utils.live.look import Sample
from .frames import Inside, Stack
from .ranks import Moment, Watched

# Of one core. A rank that only polls stays far below, and one on a crowded host gets little more.
_BUSY = 0.04
# A loop that polls a file reads a little each time.
_REAL_READING, _REAL_BACKGROUND_IO = 16 << 10, 64 << 10
_MONITORS = re.compile(r"wandb|tensorboard|nvidia-smi|gpu_stats|dcgm")
_LOCK_WAIT = re.compile(r"futex")
_CHILD_WAIT = re.compile(r"\bdo_wait|wait4|waitid|pipe_read")
_WITH_PEERS = (Inside.COLLECTIVE, Inside.SEND_OR_RECEIVE, Inside.BACKWARD)
_WAITS = (Inside.COLLECTIVE, Inside.SEND_OR_RECEIVE, Inside.LOADER, Inside.CHILD_WAIT, Inside.THREAD_WAIT, Inside.LOCK)


class Doing(Enum):
    WAITS_FOR_PEERS = auto()
    WAITS_FOR_GPU = auto()  # under NCCL a rank that waits for its peers looks like this too
    WAITS_UNSEEN = auto()  # in native code: for a lock, or for a collective that was started earlier
    COMPUTES = auto()  # in native code, on the CPU
    SPINS = auto()  # in Python
    BLOCKED = auto()
    STOPPED = auto()

    @property
    def may_wait_for_peers(self) -> bool:
        return self in (Doing.WAITS_FOR_PEERS, Doing.WAITS_FOR_GPU, Doing.WAITS_UNSEEN)


@dataclass(frozen=True)
class Activity:
    rank: Watched
    doing: Doing
    moved: float | None  # the latest sample that shows progress
    stack: Stack | None  # the rank's, or that of the worker that it waits for
    sample: Sample
    holds_gil: bool = False
    waits_for: str = ""  # such as "its data loader", which the other fields then describe
    work_between_sleeps: float = 0  # CPU seconds each time that it wakes, for a loop that mostly sleeps

    @property
    def code(self) -> str:
        own = self.rank.stack
        return (self.stack.code if self.stack else "") or (own.code if own else "")

    @property
    def long_task(self) -> str:
        return next((stack.long_task for stack in (self.rank.stack, self.stack) if stack and stack.long_task), "")


def activity_of(rank: Watched, usual_threads: Collection[Stack]) -> Activity:
    """`usual_threads` are the stacks that other ranks' background threads have too."""
    own = _own_activity(rank)
    inside = own.stack.inside if own.stack else None
    if own.doing is Doing.STOPPED or own.doing is Doing.WAITS_FOR_PEERS:
        return own
    if inside is Inside.LOADER or (inside is None and own.doing is Doing.BLOCKED and "poll" in _wait_words(own.sample)):
        workers = [each for each in rank.descendants if inside or each.process.name == "pt_data_worker"]
        return _through_workers(own, workers, "its data loader") if workers or inside else own
    if own.doing is Doing.BLOCKED and (inside is Inside.CHILD_WAIT or _CHILD_WAIT.search(_wait_words(own.sample))):
        return _through_workers(own, rank.descendants, "a child process")
    if inside is Inside.THREAD_WAIT:
        return _through_threads(own, usual_threads)
    return own


def is_waiting(rank: Watched, moment: Moment) -> bool:
    """Whether one sample of a running job caught the rank waiting for its peers."""
    inside = moment.stack.inside if moment.stack else None
    if inside in (Inside.COLLECTIVE, Inside.SEND_OR_RECEIVE, Inside.GPU_WAIT):
        return True
    if inside is Inside.BACKWARD:
        return moment.sample.state == "S" and not rank.process.uses_gpu
    in_native_code = inside is Inside.OTHER and not moment.holds_gil and not (moment.stack and moment.stack.call)
    if rank.process.uses_gpu:
        return in_native_code and moment.sample.state == "R"
    return in_native_code and bool(_LOCK_WAIT.search(_wait_words(moment.sample)))


def _own_activity(watched: Watched) -> Activity:
    moved = _last_change(watched.moments, lambda before, after: _did_io(before.sample, after.sample))
    with_stacks = [moment for moment in watched.moments if moment.stack]
    if len({moment.stack for moment in with_stacks}) > 1:
        moved = _latest(moved, _last_new_place(with_stacks))
    still = [moment for moment in watched.moments if moved is None or moment.time >= moved]
    still = still if len(still) > 1 else watched.moments
    holds_gil = 2 * sum(moment.holds_gil for moment in with_stacks) > len(with_stacks)
    # A loop that polls is now and then caught between two waits.
    usual = max(reversed(still), key=lambda moment: sum(each.stack is moment.stack for each in still[-8:]))
    usual = usual if usual.stack or not with_stacks else with_stacks[-1]
    doing = _doing(watched, still, usual, holds_gil)
    work = _work_between_sleeps(still[0].sample, still[-1].sample) if "sleep" in _wait_words(usual.sample) else 0
    return Activity(watched, doing, moved, usual.stack, usual.sample, holds_gil, work_between_sleeps=work)


def _work_between_sleeps(first: Sample, last: Sample) -> float:
    turns = (last.main_turns or 0) - (first.main_turns or 0)
    return (last.main_cpu - first.main_cpu) / turns if turns > 1 else 0


def _doing(watched: Watched, moments: Sequence[Moment], usual: Moment, holds_gil: bool) -> Doing:
    inside = usual.stack.inside if usual.stack else Inside.OTHER
    is_busy = _is_busy(moments[0], moments[-1])
    if all(moment.sample.state in "Tt" for moment in moments[-2:]):
        return Doing.STOPPED
    if all(moment.sample.state == "D" for moment in moments[-3:]):
        return Doing.BLOCKED
    if inside in (Inside.COLLECTIVE, Inside.SEND_OR_RECEIVE):
        return Doing.WAITS_FOR_PEERS
    if inside is Inside.GPU_WAIT or (watched.process.uses_gpu and inside is Inside.BACKWARD):
        return Doing.WAITS_FOR_GPU
    if is_busy and holds_gil:
        return Doing.SPINS
    if is_busy:
        return Doing.WAITS_FOR_GPU if watched.process.uses_gpu else Doing.COMPUTES
    if inside is Inside.BACKWARD:
        return Doing.WAITS_FOR_PEERS
    words = _wait_words(usual.sample)
    if inside is Inside.OTHER and (_LOCK_WAIT.search(words) or not (words or usual.stack)):
        return Doing.WAITS_UNSEEN
    return Doing.BLOCKED


def _last_new_place(moments: Sequence[Moment]) -> float | None:
    seen = Counter(moment.stack for moment in moments)

    def is_progress(before: Moment, after: Moment) -> bool:
        if not (before.stack and after.stack) or before.stack is after.stack:
            return False
        is_one_place = before.stack.place == after.stack.place
        if not is_one_place and "R" not in (before.sample.state, after.sample.state) and not after.holds_gil:
            # From one wait to another. A loop that polls is seldom caught outside its wait.
            met_its_peers = any(stack.inside in _WITH_PEERS for stack in (before.stack, after.stack))
            stayed_in_both = min(seen[before.stack], seen[after.stack]) > max(1, len(moments) / 5)
            return met_its_peers or stayed_in_both or _is_busy(before, after)
        is_one_loop = before.holds_gil and after.holds_gil and before.stack.functions == after.stack.functions
        is_one_wait = is_one_place and before.stack.inside is after.stack.inside and after.stack.inside in _WAITS
        return not is_one_loop and not is_one_wait and _is_busy(before, after)

    return _last_change(moments, is_progress)


def _through_workers(own: Activity, descendants: Sequence[Watched], words: str) -> Activity:
    workers = [_own_activity(each) for each in descendants if not _MONITORS.search(each.process.name)]
    at_work = [each for each in workers if not (each.stack and each.stack.inside is Inside.IDLE_WORKER)]
    came_late = [each.moments[0].time for each in descendants if each.started > own.rank.moments[0].time]
    moved = _latest(own.moved, *(each.moved for each in at_work), *came_late)
    if not at_work:
        return replace(own, doing=Doing.BLOCKED, moved=moved, waits_for=words, stack=None)
    worker = max(at_work, key=_how_telling)
    # A worker has no peers, though it may have inherited the GPU's files.
    is_busy = _is_busy(worker.rank.moments[0], worker.rank.moments[-1])
    doing = (Doing.COMPUTES if is_busy else Doing.BLOCKED) if worker.doing.may_wait_for_peers else worker.doing
    return replace(worker, rank=own.rank, doing=doing, moved=moved, waits_for=words)


def _how_telling(worker: Activity) -> tuple[bool, ...]:
    is_polling = "poll" in _wait_words(worker.sample)
    has_code = bool(worker.stack and worker.stack.code)
    return worker.doing is Doing.COMPUTES, worker.doing is Doing.STOPPED, has_code, not is_polling


def _through_threads(own: Activity, usual_threads: Collection[Stack]) -> Activity:
    """A pool's future may stand for a thread or for a process."""

    def working_threads(moment: Moment) -> set[Stack]:
        return {
            stack for stack in moment.other_stacks if (stack.code or stack.long_task) and stack not in usual_threads
        }

    def is_progress(before: Moment, after: Moment) -> bool:
        io = [(each.sample.read or 0) + (each.sample.written or 0) for each in (before, after)]
        others_cpu = [each.sample.cpu - each.sample.main_cpu for each in (before, after)]
        is_busy = others_cpu[1] - others_cpu[0] > _BUSY * (after.time - before.time)
        return io[1] - io[0] > _REAL_BACKGROUND_IO or (is_busy and bool(working_threads(after)))

    own = replace(own, moved=_latest(own.moved, _last_change(own.rank.moments, is_progress)))
    threads = working_threads(own.rank.moments[-1])
    if len(threads) == 1:
        return replace(own, stack=threads.pop(), waits_for="another thread")
    in_a_process = _through_workers(own, own.rank.descendants, "a child process")
    is_found = (in_a_process.stack and in_a_process.stack.code) or in_a_process.doing is Doing.COMPUTES
    return in_a_process if is_found else own


def _did_io(before: Sample, after: Sample) -> bool:
    wrote = (after.main_written or 0) > (before.main_written or 0) and before.main_written is not None
    return wrote or (before.main_read is not None and (after.main_read or 0) - before.main_read >= _REAL_READING)


def _is_busy(before: Moment, after: Moment) -> bool:
    # CPU time comes in ticks of 10 ms.
    return after.sample.main_cpu - before.sample.main_cpu > max(0.015, _BUSY * (after.time - before.time))


def _last_change(moments: Sequence[Moment], changed: Callable[[Moment, Moment], bool]) -> float | None:
    return next((after.time for after, before in pairwise(reversed(moments)) if changed(before, after)), None)


def _latest(*times: float | None) -> float | None:
    return max(filter(None, times), default=None)


def _wait_words(sample: Sample) -> str:
    return f"{sample.wchan or ''} {sample.call.name if sample.call else ''}".strip("0 ")
