"""From what the supervisors saw to a LaunchRecord."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence

from ....module_utils.supervisor import model as supervisor
from ....module_utils.supervisor import store
from ....module_utils.supervisor.model import OUTPUT, Alarm, State
from ...model import hostlist
from .model import FAIL, LAUNCHER_ERROR, NODE_LOST, PASS, STALLED, TIME_LIMIT, Launch, LaunchRecord, Member
from .round import Round

_STATUSES = {
    supervisor.FAILED: FAIL,
    supervisor.TIME_LIMIT: TIME_LIMIT,
    supervisor.STALLED: STALLED,
    supervisor.LOST: NODE_LOST,
    supervisor.ERROR: LAUNCHER_ERROR,
}
_SLURM_STATES = {
    "NODE_FAIL": (NODE_LOST, "Slurm reports that a node failed"),
    "BOOT_FAIL": (LAUNCHER_ERROR, "Slurm could not boot a node"),
    "TIMEOUT": (TIME_LIMIT, "it reached Slurm's time limit"),
    "DEADLINE": (LAUNCHER_ERROR, "it reached its Slurm deadline"),
    "PREEMPTED": (LAUNCHER_ERROR, "Slurm preempted it"),
    "CANCELLED": (LAUNCHER_ERROR, "someone cancelled it in Slurm"),
    "OUT_OF_MEMORY": (FAIL, "it ran out of the memory that Slurm gave it"),
}


def of_members(
    current: Round,
    launch: Launch,
    states: dict[str, State],
    gone: dict[str, str],
    stop: Alarm | None,
    unreached: Sequence[str] = (),
) -> LaunchRecord:
    """For the `hosts` launcher: `gone` has why each member that was given up could not be reached.

    The silence of those in `unreached` says nothing about them.
    """
    outcome = _blank(current, launch, list(states.values()))
    for member, state in states.items():
        outcome.members[member].exit_status, outcome.members[member].last_output = state.exit_status, state.last_output
        if state.not_ended:
            outcome.not_ended[member] = state.not_ended
    outcome.not_ended |= gone
    outcome.unreached = list(unreached)
    exits = [member.exit_status for member in outcome.members.values()]
    if any(state.all_passed for state in states.values()) or exits == [0] * len(exits):
        return outcome

    heard = [state.alarm for state in states.values() if state.alarm]
    unexplained = supervisor.alarm(supervisor.ERROR, None, "it ended without an exit status")
    first = min([*heard, *filter(None, [stop])], key=lambda alarm: alarm["time"], default=unexplained)
    _explain(outcome, first)
    losses = [alarm for alarm in heard if alarm["kind"] == supervisor.LOST]
    restarted = {alarm["member"] for alarm in losses if alarm["member"] == alarm["by"]}
    dead = gone.keys() - unreached
    outcome.lost = [member for member in launch.members if member in dead or member in restarted]
    if outcome.lost:
        how = "restarted" if restarted == set(outcome.lost) else "stopped answering"
        outcome.status, outcome.reason = NODE_LOST, f"{hostlist.fold(outcome.lost)} {how}"
    elif outcome.status == NODE_LOST:
        # Everyone answers the controller, so the members lost touch among themselves. Each side blames the other.
        votes = Counter(alarm["member"] for alarm in losses or [first]).most_common(2)
        if len(votes) == 1 or votes[0][1] > votes[1][1]:
            outcome.lost, outcome.reason = [votes[0][0]], f"the other members lost touch with {votes[0][0]}"
        else:
            outcome.reason = f"{votes[0][0]} and {votes[1][0]} lost touch with each other"
    return outcome


def of_local(current: Round, launch: Launch, state: State) -> LaunchRecord:
    """For the `controller` and `slurm` launchers."""
    outcome = _blank(current, launch, [state])
    outcome.log = str(current.local_folder(launch) / OUTPUT)
    outcome.last_output, outcome.lines_after_ending = (
        state.last_output,
        store.count_lines(outcome.log, state.ending_offset),
    )
    outcome.slurm_job_id, outcome.slurm_state = state.slurm.get("job"), state.slurm.get("state")
    for member, status in state.slurm.get("exits", {}).items():
        outcome.members[member].exit_status = status
    if state.not_ended:
        outcome.not_ended = dict.fromkeys(state.slurm.get("held") or launch.members, state.not_ended)
    if state.all_passed or not state.alarm:
        return outcome
    _explain(outcome, state.alarm)
    if outcome.status == NODE_LOST and state.alarm["member"]:
        outcome.lost = [name for name in launch.members if name == state.alarm["member"] or name in state.silent]
    elif outcome.status == NODE_LOST:
        outcome.status = LAUNCHER_ERROR
    elif outcome.slurm_state in _SLURM_STATES:
        outcome.status, outcome.reason = _SLURM_STATES[outcome.slurm_state]
        if outcome.status != FAIL:
            outcome.first_failed = outcome.exit_status = None
        if outcome.status == NODE_LOST:
            outcome.lost = state.slurm.get("down", [])
    return outcome


def _blank(current: Round, launch: Launch, states: list[State]) -> LaunchRecord:
    members = {}
    for rank, member in enumerate(launch.members):
        log = current.member_log(launch, member)
        members[member] = Member(current.node_folder(launch, rank), log=str(log) if log.exists() else None)
    finished = max((state.finished for state in states if state.finished), default=time.time())
    started = min((state.started for state in states if state.started), default=finished)
    return LaunchRecord(launch.id, current.job_id(launch), PASS, "exit status 0", members, started, finished)


def _explain(outcome: LaunchRecord, alarm: Alarm) -> None:
    outcome.status, outcome.noticed = _STATUSES[alarm["kind"]], alarm["time"]
    member = alarm["member"] if alarm["member"] in outcome.members else None
    detail = alarm["detail"]
    outcome.reason = f"{member}: {detail}" if member and outcome.status != NODE_LOST else detail
    if outcome.status == FAIL:
        outcome.first_failed, outcome.exit_status = member, alarm["status"]
