"""The visit that takes a look."""

from __future__ import annotations

import base64
import dataclasses
import zlib
from typing import Any, Mapping

from .. import deadline
from ..packing import pack_argument, unpack_argument
from .jobs import LiveJob, Rank
from .taking import take_look
from .visit import jobs_of, wanted_py_spy

_MOST_OTHERS = 32


def main(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Gives the `look`, packed, or else the architecture for which it `wants_py_spy`."""
    deadline.pulse_to_controller()
    request = unpack_argument(parameters["request"])
    found = jobs_of(request)
    ranks = [rank for job in _chosen(found.jobs, request["keys"]) for rank in job.ranks]
    to_be_ended = found.pythons if request["selection"] else ()
    if (ranks or to_be_ended) and request["offers_py_spy"] and (machine := wanted_py_spy()):
        return {"wants_py_spy": machine}
    py_spy = zlib.decompress(base64.b64decode(parameters["py_spy"])) if parameters.get("py_spy") else None
    name = request["name"] or (found.jobs[0].scheduled_as if found.jobs else f"job {request['job_id']}")
    look = take_look(ranks, name, request["recognised"], request["seconds"], py_spy)
    look.problem = look.problem or found.problem
    # A clean-up records the stack of every Python process that it ends: of launchers and orphaned workers too.
    sampled = {process.pid for process in look.processes}
    rest = [Rank(process, None, None, "", {}, []) for process in to_be_ended if process.pid not in sampled]
    others = take_look(rest[:_MOST_OTHERS], name, request["recognised"], 0, py_spy)
    return {"look": pack_argument(dataclasses.asdict(look)), "others": pack_argument(dataclasses.asdict(others))}


def _chosen(jobs: list[LiveJob], keys: list[str] | None) -> list[LiveJob]:
    """Without keys, those that are most plainly the training."""
    if keys is not None:
        return [job for job in jobs if job.key in keys]
    launched = [job for job in jobs if job.launch]
    return [job for job in launched if job.communicates] or launched or jobs
