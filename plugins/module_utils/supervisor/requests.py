"""What the controller may ask of a member."""

from __future__ import annotations

import os
import time
from dataclasses import asdict
from typing import Any, Mapping

from .. import deadline
from . import control, store
from .model import OUTPUT, RELEASE, Spec, State
from .sweep import sweep

_SETUP_TIMEOUT = 30


def main(parameters: Mapping[str, Any]) -> dict[str, Any]:
    deadline.pulse_to_controller()
    try:
        return _serve(parameters["request"])
    except OSError as error:
        return {"failed": True, "msg": str(error)}


def _serve(request: dict[str, Any]) -> dict[str, Any]:
    if request["do"] == "start":
        started = control.start(Spec(**request["spec"]))
        control.expire(request["directory"])
        return {"changed": started}
    if request["do"] == "prepare":
        return {"changed": deadline.run(request["argv"], _SETUP_TIMEOUT, request["env"]).status == 0}
    if request["do"] == "sweep":
        return {"not_ended": sweep(request["job_id"], request["grace"], own=False)}
    return _watch(request)


def _watch(request: dict[str, Any]) -> dict[str, Any]:
    folder, notices, due, began = request["folder"], request["notices"], request["look_due"], time.monotonic()

    def calls_for_a_look(state: State) -> bool:
        if state.alarm:
            return state.held and RELEASE not in notices
        is_due = due and time.monotonic() - began >= due["wait"] and control.quiet_for(state) >= due["silence"]
        return bool(is_due and state.linked) or state.look != request["known"].get("look", 0)

    control.order(folder, request["all_started_ago"], request["alarm"], notices)
    state = control.watch(
        lambda: control.inspect(folder, request["member"], request["job_id"], request["grace"]),
        request["wait"],
        request["unlinked_wait"],
        request["known"],
        calls_for_a_look,
    )
    if state is None:
        return {"state": None}
    while_running, at_the_end = request["log_bytes"]
    output = os.path.join(folder, OUTPUT)
    log = store.tail(output, at_the_end) if state.finished else store.masked_tail(output, while_running)
    after_ending = store.count_lines(output, state.ending_offset) if state.finished else 0
    return {"state": asdict(state), "log": log, "quiet_for": control.quiet_for(state), "after_ending": after_ending}
