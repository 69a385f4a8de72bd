"""Ends a launch's processes on this machine, and says whether that worked."""

from __future__ import annotations

import os

from ..processes.ending import end_processes
from ..processes.marks import jobs_around
from ..processes.selection import Selection

_KILL_TIMEOUT = 15
_DUMP_TIMEOUT = 10


def sweep(job_id: str | None, grace: float, dump: bool = False, own: bool = True) -> str:
    """Returns why some of it may be left, or nothing. `own` adds this process's descendants; with no id, only them."""
    job_id = job_id or f"descendants-{os.urandom(8).hex()}"
    selection = Selection(job_id, reaper=os.getpid(), runs_in=jobs_around(os.environ)) if own else Selection(job_id)
    try:
        result = end_processes(selection, grace, _KILL_TIMEOUT, _DUMP_TIMEOUT if dump else 0)
    except Exception as error:
        return f"could not look: {error}"
    left = [f"{record['name']} (pid {record['pid']}, {record['reason']})" for record in result["survivors"]]
    return f"{len(left)} of its processes survived: {', '.join(left[:3])}" if left else ""
