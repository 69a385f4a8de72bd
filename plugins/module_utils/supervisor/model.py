"""What a supervisor is told, and what it tells."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any, Dict

from ..quoting import quote

# The first thing that went wrong in a launch. It travels between supervisors as it is.
Alarm = Dict[str, Any]
FAILED, TIME_LIMIT, STALLED, LOST, ERROR = "failed", "time_limit", "stalled", "lost", "error"

# What the controller tells any member, and the members pass on. Each has a number, which only ever grows.
Notices = Dict[str, float]
LOOK = "look"  # it wants to look at every member, so a worker that waits on one must come back
HOLD, RELEASE = "hold", "release"  # it is taking a last look, so signal nothing; it has done so
# After an alarm, a launch that is looked at waits this many seconds for HOLD.
ANSWER_TIME = 8

STATE, LOCK, ORDERS, OUTPUT = "state.json", "lock", "orders.json", "output.log"
BEGAN = "began"  # made by the launch's script just before the command, so a failure without it is not the command's
BOOKKEEPING = (ORDERS, BEGAN, LOCK, STATE)


def alarm(kind: str, member: str | None, detail: str, status: int | None = None, by: str | None = None) -> Alarm:
    detail = quote(detail)[:300]
    return {"kind": kind, "member": member, "detail": detail, "status": status, "by": by, "time": time.time()}


@dataclass
class Spec:
    job_id: str
    member: str | None  # None on the controller
    folder: str  # for the state and the output
    argv: list[str]
    env: dict[str, str]
    time_limit: float
    dump_time: float
    grace: float
    silence: float
    startup: float = 0  # the longest that the time limit waits for the other members to start
    token: str = ""
    rank: int = 0
    port: int = 0
    # The neighbours in the tree of members: rank, member, address, port and ssh_port of each.
    neighbours: list[dict[str, Any]] = field(default_factory=list)
    look_time: float = 0  # the longest that its ending waits for the controller's last look; 0 if it gets none


@dataclass
class State:
    boot: str
    started: float | None  # None while it waits in a queue
    finished: float | None = None  # set once its processes are gone, or have been given up
    exit_status: int | None = None  # of a command that ended by itself
    alarm: Alarm | None = None
    linked: bool = False  # every member is in touch, so an alarm anywhere will get here
    all_passed: bool = False
    silent: list[str] = field(default_factory=list)
    not_ended: str = ""
    # These are only kept for a launch that is looked at.
    quiet_since: float | None = None  # of the output: every member's if it is linked, or else its own
    look: float = 0  # the newest LOOK
    held: bool = False  # it is to be ended, and waits for the last look
    ending_offset: int | None = None  # in the output: what follows may be the effect of our ending it
    last_output: float | None = None  # before that offset
    slurm: dict[str, Any] = field(default_factory=dict)
