"""A job's attempts, from the records of its runs."""

from __future__ import annotations

import dataclasses
import re

from . import client, logpaths
from .model import UNKNOWN, Record, SlurmAttempt

RUNNING = {"RUNNING", "SUSPENDED", "STOPPED", "CONFIGURING", "RESIZING", "SIGNALING"}
WAITING = {"PENDING", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT", "EXPEDITING"}
# These hide how the job ended, and its node list shrinks to the nodes that are still busy.
ENDING = {"COMPLETING", "STAGE_OUT"}
_STATE_BY_REASON = {"NodeDown": "NODE_FAIL", "TimeLimit": "TIMEOUT", "OutOfMemory": "OUT_OF_MEMORY"}
_STATE_BY_REASON |= dict.fromkeys(("NonZeroExitCode", "RaisedSignal", "JobLaunchFailure"), "FAILED")
# When one component of a heterogeneous job fails, the others are cancelled.
_MOST_TELLING = ("NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT", "FAILED", "RUNNING", "CANCELLED")
_MOST_UNRECORDED = 20
_DURATION = re.compile(r"(?:([0-9]{1,6})-)?(?:([0-9]{2}):)?([0-9]{2}):([0-9]{2})")


def attempts_of(runs: list[Record], steps: list[Record], fills_in_restarts: bool) -> list[SlurmAttempt]:
    """`runs` is oldest first. `fills_in_restarts` is whether this Slurm knows %r."""
    numbered = dict(zip(_numbers(runs), _join_resized(runs), strict=True))
    newest = max(numbered)
    attempts = []
    for number in sorted({*numbered, *range(max(0, newest - _MOST_UNRECORDED), newest)}):
        record = numbered.get(number)
        if record is None:
            record = _unrecorded(numbered[newest])
        elif not has_started(record):
            continue
        # A requeued job is submitted again as its run ends.
        requeued_at = client.epoch(numbered.get(number + 1, {}).get("SubmitTime"))
        attempt = _attempt(number, record)
        attempt.recorded = number in numbered
        if number < newest and attempt.end is None:
            attempt.state, attempt.end = UNKNOWN, requeued_at
        own_steps = [step for step in steps if _began_during(step, attempt)]
        restart_count = number if fills_in_restarts else None
        attempt.logs, attempt.logs_guessed = logpaths.log_globs(record, own_steps, restart_count)
        attempts.append(attempt)
    return attempts


def join_components(components: list[list[SlurmAttempt]]) -> list[SlurmAttempt]:
    """The components of a heterogeneous job start and are requeued together."""
    joined = []
    for number in sorted({attempt.number for attempts in components for attempt in attempts}):
        parts = [attempt for attempts in components for attempt in attempts if attempt.number == number]
        ends = [part.end for part in parts if part.end]
        joined.append(
            dataclasses.replace(
                min(parts, key=lambda part: how_little_it_tells(part.state)),
                nodes=list(dict.fromkeys(node for part in parts for node in part.nodes)),
                start=min((part.start for part in parts if part.start), default=None),
                end=max(ends) if len(ends) == len(parts) else None,
                failed_nodes=list(dict.fromkeys(node for part in parts for node in part.failed_nodes)),
                logs=list(dict.fromkeys(log for part in parts for log in part.logs)),
                logs_guessed=parts[0].logs_guessed,
            )
        )
    return joined


def how_little_it_tells(state: str) -> int:
    return _MOST_TELLING.index(state) if state in _MOST_TELLING else len(_MOST_TELLING)


def has_started(record: Record) -> bool:
    return "NodeList" in record and record["JobState"] not in WAITING


def state_of(record: Record) -> str:
    state = record["JobState"]
    return _STATE_BY_REASON.get(record.get("Reason", "").partition(":")[0], state) if state in ENDING else state


def restarts_of(runs: list[Record]) -> int:
    return max(whole_number(runs[-1].get("Restarts")) or 0, count_runs(runs[:-1]))


def count_runs(runs: list[Record]) -> int:
    """A job that is resized gets a new record without a restart."""
    return sum(run["JobState"] != "RESIZING" for run in runs)


def time_limit_of(record: Record) -> int | None:
    if not (found := _DURATION.fullmatch(record.get("TimeLimit", ""))):
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def whole_number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch("[0-9]{1,10}", text) else None


def _numbers(runs: list[Record]) -> list[int]:
    """Older releases store no restart count. The records that accounting lacks are then taken to be the oldest."""
    joined, restarts = _join_resized(runs), restarts_of(runs)
    counts = (whole_number(run.get("Restarts")) for run in joined[:-1])
    stated = [count for count in counts if count is not None] + [restarts]
    if len(stated) == len(joined) and stated == sorted(set(stated)):
        return stated
    return list(range(restarts + 1 - len(joined), restarts + 1))


def _join_resized(runs: list[Record]) -> list[Record]:
    joined: list[Record] = []
    for run in runs:
        if joined and joined[-1]["JobState"] == "RESIZING":
            before = joined.pop()
            nodes = ",".join(each["NodeList"] for each in (before, run) if "NodeList" in each)
            first = {key: before[key] for key in ("SubmitTime", "StartTime") if key in before}
            run = run | first | client.present({"NodeList": nodes})
        joined.append(run)
    return joined


def _unrecorded(newest: Record) -> Record:
    """What must also have been true of an earlier run."""
    own = ("NodeList", "BatchHost", "StartTime", "EndTime", "ExitCode", "Reason", "FailedNode")
    record = {key: value for key, value in newest.items() if key not in own} | {"JobState": UNKNOWN}
    # --nodelist may name more nodes than the job takes, and then Slurm picks among them.
    asked_for = client.node_names(newest["ReqNodeList"]) if "ReqNodeList" in newest else []
    if 0 < len(asked_for) <= (whole_number(newest.get("NumNodes", "").partition("-")[0]) or 0):
        record["NodeList"] = newest["ReqNodeList"]
    return record


def _attempt(number: int, record: Record) -> SlurmAttempt:
    state = state_of(record)
    exit_code, _, signal = record.get("ExitCode", "").partition(":")
    attempt = SlurmAttempt(
        number=number,
        state=state,
        nodes=list(dict.fromkeys(client.node_names(record["NodeList"]))) if "NodeList" in record else [],
        start=client.epoch(record.get("StartTime")),
        reason=record.get("Reason"),
        time_limit=time_limit_of(record),
        failed_nodes=[record["FailedNode"]] if "FailedNode" in record else [],
    )
    # A running job's end is a forecast.
    if state not in RUNNING:
        attempt.end = client.epoch(record.get("EndTime"))
        attempt.exit_code, attempt.signal = whole_number(exit_code), whole_number(signal) or None
    return attempt


def _began_during(step: Record, attempt: SlurmAttempt) -> bool:
    began = client.epoch(step.get("StartTime"))
    return bool(began and attempt.start and attempt.start <= began <= (attempt.end or began))
