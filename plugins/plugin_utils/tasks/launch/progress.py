"""What the operator sees while a round runs."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import timedelta

from ....module_utils.quoting import last_line
from ...model import hostlist
from .model import Launch

Say = Callable[[str], None]
LOG_BYTES = 2048


def interval(elapsed: float) -> float:
    return min(max(10, elapsed / 4), 120)


def line(launch: Launch, started: float | None, output: str, others: int = 0) -> str:
    name = f"{launch.id} and {others} more" if others else f"{launch.id} on {hostlist.fold(launch.members)}"
    if started is None:
        # srun says so if the partition could never run it, for instance for its time limit.
        complaint = next((line for line in output.splitlines() if line.startswith("srun: Requ")), None)
        return f"{name}: waiting in Slurm's queue" + (f" | {complaint}" if complaint else "")
    limit = f" of {_clock(launch.time_limit)}" if launch.time_limit else ""
    quoted = last_line(output, 160)
    return f"{name}: running, {_clock(time.time() - started)}{limit}" + (f" | {quoted}" if quoted else "")


def silence(members: list[str]) -> str:
    return f"{hostlist.fold(members)} stopped answering"


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(max(0, seconds))))
