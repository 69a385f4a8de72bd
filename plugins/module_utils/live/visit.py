"""What the controller may ask of a host: which jobs run here, and a look at one."""

from __future__ import annotations

import contextlib
import dataclasses
import fnmatch
import os
from typing import Any, Iterator, Mapping, Sequence

from .. import deadline
from ..processes.selection import Selection, UnsafeSelection
from ..quoting import quote
from .jobs import Found, LiveJob, find_jobs
from .look import SeenJob

_RESOLVE_TIMEOUT = 2
# Older releases cannot read Python 3.12.
_OLDEST_PY_SPY = [0, 4]


def jobs_here(found: Found, patterns: Sequence[str]) -> dict[str, Any]:
    """`patterns` are the folders and logs that the user named."""
    places = _expanded(patterns) if found.jobs else []
    return {
        "jobs": [dataclasses.asdict(_seen(job, places)) for job in found.jobs],
        "problem": found.problem,
        "has_hidden_ranks": found.has_hidden_ranks,
        "wants_py_spy": wanted_py_spy() if any(job.computes for job in found.jobs) else None,
    }


def jobs_of(request: Mapping[str, Any]) -> Found:
    try:
        selection = Selection(**request["selection"]) if request.get("selection") else None
        found = find_jobs(request["job_id"], request["slurm_ids"], selection)
    except (deadline.Stalled, OSError, UnsafeSelection) as error:
        return Found([], quote(str(error)), True)
    # Several inventory names may stand for this machine, each with its own part of a launch.
    others = set(request["other_hosts"])
    for job in found.jobs:
        job.ranks = [rank for rank in job.ranks if rank.member not in others]
    return found._replace(jobs=[job for job in found.jobs if job.ranks])


def printed_to(found: Found) -> dict[str, str]:
    """The files that the ranks print to, each with their user. In a container, a path may mean another file."""
    outputs = {
        path: (link, job.user) for job in found.jobs for rank in job.ranks for path, link in rank.outputs.items()
    }

    def confirm() -> Iterator[str]:
        for path, (link, _) in outputs.items():
            with contextlib.suppress(OSError):
                if os.path.samefile(path, link):
                    yield path

    users = {}
    with contextlib.suppress(deadline.Stalled, OSError):
        for path in deadline.in_child(confirm, _RESOLVE_TIMEOUT) if outputs else ():
            users[path] = outputs[path][1]
    return users


def wanted_py_spy() -> str | None:
    """The architecture for which the controller should send py-spy, unless the host has a good one."""
    from .py_spy import find_installed  # slow to import, and most hosts have no live rank

    installed = find_installed()
    return None if installed and installed[1] >= _OLDEST_PY_SPY else os.uname().machine


def _seen(job: LiveJob, places: Sequence[str]) -> SeenJob:
    paths = {path for rank in job.ranks for path in (*rank.outputs, *rank.named_paths)}
    return SeenJob(
        job.key,
        job.scheduled_as,
        job.launch,
        job.meets_at,
        job.user,
        job.script,
        pids=[rank.process.pid for rank in job.ranks],
        ranks=[rank.number for rank in job.ranks if rank.number is not None],
        world_size=max(rank.world_size or 0 for rank in job.ranks) or None,
        communicates=job.communicates,
        computes=job.computes,
        serves_store=job.serves_store,
        uses_named_files=any(_lies_in(path, place) for path in paths for place in places),
    )


def _lies_in(path: str, place: str) -> bool:
    return f"{path}/".startswith(f"{place}/") or fnmatch.fnmatch(path, place) or fnmatch.fnmatch(path, f"{place}/*")


def _expanded(patterns: Sequence[str]) -> list[str]:
    """/proc shows paths with their links followed. Following ours may hang on a mount."""
    places: list[str] = []

    def expand() -> Any:
        given = [os.path.abspath(os.path.expandvars(os.path.expanduser(pattern))) for pattern in patterns]
        yield from given
        yield from map(os.path.realpath, given)

    with contextlib.suppress(deadline.Stalled, OSError):
        for place in deadline.in_child(expand, _RESOLVE_TIMEOUT) if patterns else ():
            places.append(place.rstrip("/"))
    return places
