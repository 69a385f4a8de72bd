"""What the counters of two samples of a process show that it did between them."""

from __future__ import annotations

import re

from ....module_utils.live.look import Sample
from .ranks import Moment

# Of one core. A rank that only polls stays far below, and one on a crowded host gets little more.
_BUSY = 0.04
# Looking for a file takes 30 to 160 microseconds of CPU after a sleep, and a small model's forward pass twice that.
MORE_THAN_A_POLL = 250e-6
# A loop that polls a file reads a little each time.
_REAL_READING = 16 << 10
_REAL_BACKGROUND_IO = 64 << 10
_LONGEST_LINE = 512
# Pages for each second of CPU. A loop that gets nowhere keeps to the memory that it has.
_FRESH_MEMORY = 50
_SOCKET_LIBRARIES = re.compile(r"/(?:socket|ssl)\.py$")


def is_busy(before: Moment, after: Moment) -> bool:
    # CPU time comes in ticks of 10 ms.
    return after.sample.main_cpu - before.sample.main_cpu > max(0.015, _BUSY * (after.time - before.time))


def did_io(before: Moment, after: Moment, prints_that_it_waits: bool = False) -> bool:
    """By the main thread."""
    most_printed = _LONGEST_LINE * max(1.0, after.time - before.time) if prints_that_it_waits else 0
    wrote = _rise(before.sample.main_written, after.sample.main_written) > most_printed
    return wrote or _rise(before.sample.main_read, after.sample.main_read) >= _REAL_READING or _streamed(before, after)


def moves_much_data(before: Moment, after: Moment) -> bool:
    """By any thread."""
    moved = _rise(before.sample.read, after.sample.read) + _rise(before.sample.written, after.sample.written)
    return moved > _REAL_BACKGROUND_IO * max(1.0, after.time - before.time)


def takes_fresh_memory(before: Moment, after: Moment) -> bool:
    pages = _rise(before.sample.main_page_faults, after.sample.main_page_faults)
    return pages > _FRESH_MEMORY * max(1.0, after.sample.main_cpu - before.sample.main_cpu)


def wakes(before: Moment, after: Moment) -> int:
    return _rise(before.sample.main_turns, after.sample.main_turns)


def cores_of_other_threads(before: Moment, after: Moment) -> float:
    seconds = (after.sample.cpu - after.sample.main_cpu) - (before.sample.cpu - before.sample.main_cpu)
    # The whole process's time comes in ticks, and the main thread's does not.
    return max(0.0, seconds - 0.02) / max(after.time - before.time, 0.1)


def other_threads_are_busy(before: Moment, after: Moment) -> bool:
    return cores_of_other_threads(before, after) > _BUSY


def other_threads_did_io(before: Moment, after: Moment) -> bool:
    return (
        _written_by_others(before.sample, after.sample) + _read_by_others(before.sample, after.sample)
        > _REAL_BACKGROUND_IO
    )


def other_threads_wrote_more_than_a_line(before: Moment, after: Moment) -> bool:
    return _written_by_others(before.sample, after.sample) > _LONGEST_LINE


def _streamed(before: Moment, after: Moment) -> bool:
    """The kernel counts no bytes for send and recv, but a thread that is blocked in one wakes only for data."""
    is_one_call = before.sample.call == after.sample.call and _is_on_a_socket(after)
    return is_one_call and wakes(before, after) > max(1.0, after.time - before.time)


def _is_on_a_socket(moment: Moment) -> bool:
    name = moment.sample.call.name if moment.sample.call else ""
    if name == "poll":
        # So Python waits for a socket that has a timeout.
        return bool(moment.stack and _SOCKET_LIBRARIES.search(moment.stack.frames[0].file))
    return name in ("recv", "send")


def _written_by_others(before: Sample, after: Sample) -> int:
    return _rise(before.written, after.written) - _rise(before.main_written, after.main_written)


def _read_by_others(before: Sample, after: Sample) -> int:
    return _rise(before.read, after.read) - _rise(before.main_read, after.main_read)


def _rise(before: int | None, after: int | None) -> int:
    return 0 if before is None or after is None else after - before
