"""Look a job up: in slurmctld's memory first, then in the accounting database."""

from __future__ import annotations

import re

from ...module_utils.quoting import quote
from . import accounting, client, logpaths, nodes
from .client import NoSlurm, SlurmError
from .model import Attempt, SlurmJob

__all__ = ["NoSlurm", "SlurmError", "SlurmJob", "lookup"]

# Slurm marks a node down and ends its jobs in one step; this allows for a busy slurmctld.
NODE_FAIL_MARGIN = 60

_JOB_ID = re.compile(r"[1-9][0-9]{0,9}(?:[_+][0-9]{1,10})?")
_RUNNING = {"RUNNING", "SUSPENDED", "STOPPED", "CONFIGURING", "RESIZING", "SIGNALING"}
_WAITING = {"PENDING", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT", "EXPEDITING"}
# These hide how the job ended, and its node list shrinks to the nodes that are still busy.
_ENDING = {"COMPLETING", "STAGE_OUT"}
_STATE_BY_REASON = {"NodeDown": "NODE_FAIL", "TimeLimit": "TIMEOUT", "OutOfMemory": "OUT_OF_MEMORY"}
_STATE_BY_REASON |= dict.fromkeys(("NonZeroExitCode", "RaisedSignal", "JobLaunchFailure"), "FAILED")
# When one component of a heterogeneous job fails, the others are cancelled.
_MOST_TELLING = ("NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT", "FAILED", "RUNNING", "CANCELLED")

Record = dict[str, str]


def lookup(job_id: str, timeout: float) -> SlurmJob:
    """The job, array task (81234_5) or heterogeneous job. Each Slurm command gets `timeout` seconds."""
    job_id = job_id.strip()
    if not _JOB_ID.fullmatch(job_id):
        raise SlurmError(f"{job_id[:60]!r} is not a Slurm job id such as 81234, 81234_5 or 81234+1")
    live: list[Record] = []
    trouble = None
    try:
        live = _from_controller(job_id, timeout)
    except NoSlurm:
        raise
    except SlurmError as error:
        trouble = error
    job = _complete(job_id, live, timeout) if live else _from_accounting(job_id, trouble, timeout)
    if trouble:
        job.notes.append(f"the nodes' states were not read: {trouble}")
    elif job.nodes:
        _add_outages(job, timeout)
    return job


def _from_controller(job_id: str, timeout: float) -> list[Record]:
    try:
        text = client.run(["scontrol", "--all", "--details", "show", "job", job_id], timeout)
    except SlurmError as error:
        if re.search("Invalid job id|Job .* not found", str(error)):
            return []
        raise
    found = [record for record in client.records(text, "JobId") if "JobId" in record and "JobState" in record]
    if not found:
        raise SlurmError(f"scontrol printed no job record: {text.strip()[:80]!r}")
    for record in found:
        if record["JobState"] in _ENDING and "Nodes" in record:
            record["NodeList"] = record["Nodes"]
    return found


def _from_accounting(job_id: str, trouble: SlurmError | None, timeout: float) -> SlurmJob:
    try:
        runs = accounting.read_runs(job_id, timeout)
    except SlurmError as error:
        raise SlurmError(f"cannot look up job {job_id}: {trouble or 'slurmctld does not know it'}; {error}") from None
    if not runs:
        raise SlurmError(f"cannot look up job {job_id}: {trouble}" if trouble else f"Slurm knows no job {job_id}")
    return _join(job_id, runs)


def _complete(job_id: str, live: list[Record], timeout: float) -> SlurmJob:
    """slurmctld keeps only a job's present run, so the rest comes from accounting when it matters."""
    job = _join(job_id, [[record] for record in live])
    if job.state not in _ENDING and not job.restarts:
        return job
    try:
        history = {runs[0]["JobId"]: runs for runs in accounting.read_runs(job_id, timeout)}
    except SlurmError as error:
        lacking = "was requeued, and its earlier runs" if job.restarts else "is still completing, and its final state"
        job.notes.append(f"job {job.id} {lacking} could not be read: {error}")
        return job
    return _join(job_id, [_with_history(record, history.get(record["JobId"], [])) for record in live])


def _with_history(live: Record, stored: list[Record]) -> list[Record]:
    kept = {key: live[key] for key in ("StdOut", "StdErr", "BatchFlag", "Restarts") if key in live}
    present = [run for run in stored if run.get("SubmitTime") == live.get("SubmitTime")]
    earlier = [run | kept for run in stored if run not in present]
    if live["JobState"] not in _ENDING:
        return [*earlier, live]
    if not present or present[-1]["JobState"] in _WAITING:
        # Requeued: the nodes that it still holds are those of the run before.
        return [*earlier, live | {"JobState": "PENDING"}] if earlier else [live]
    # Accounting lags by some seconds, and until then says that the job is running.
    ended = live | {"JobState": present[-1]["JobState"]} if "EndTime" in present[-1] else live
    # A requeue is counted at once, but the next run gets its record only when this one has left every node.
    requeued = (_number(live.get("Restarts")) or 0) > _count_runs(earlier)
    return [*earlier, ended, live | {"JobState": "PENDING"}] if requeued else [*earlier, ended]


def _join(job_id: str, components: list[list[Record]]) -> SlurmJob:
    """One job from the runs of each of its components."""
    components = sorted(components, key=lambda runs: _number(runs[-1].get("HetJobOffset")) or 0)
    parts = [_describe(runs) for runs in components]
    if len(parts) == 1:
        return parts[0]
    if "HetJobId" not in components[0][-1]:
        example = next((part for part in parts if part.end and part.state != "COMPLETED"), parts[0])
        raise SlurmError(f"job {job_id} is an array: name one task, such as {example.id} ({example.state})")
    rank = {state: place for place, state in enumerate(_MOST_TELLING)}
    job = min(parts, key=lambda part: rank.get(part.state, len(rank)))
    job.component_ids = [part.raw_id for part in parts]
    job.nodes = list(dict.fromkeys(node for part in parts for node in part.nodes))
    job.start = min((part.start for part in parts if part.start), default=None)
    job.running = any(part.running for part in parts)
    job.end = None if job.running else max((part.end for part in parts if part.end), default=None)
    # Only the first component runs the batch script.
    job.logs, job.logs_guessed = parts[0].logs, parts[0].logs_guessed
    job.id = job.raw_id = parts[0].raw_id
    return job


def _describe(runs: list[Record]) -> SlurmJob:
    started = [run for run in runs if "NodeList" in run and run["JobState"] not in _WAITING]
    record = (started or runs)[-1]
    state = record["JobState"]
    if state in _ENDING:
        state = _STATE_BY_REASON.get(record.get("Reason", "").partition(":")[0], state)
    running = state in _RUNNING
    over = not running and state not in _WAITING
    exit_code, _, signal = record.get("ExitCode", "").partition(":")
    logs, guessed = logpaths.log_globs(record) if started else ([], False)
    return SlurmJob(
        id=_shown_id(record),
        raw_id=record["JobId"],
        state=state,
        nodes=client.node_names(record["NodeList"]) if started else [],
        # A waiting job's start, and a running job's end, are forecasts.
        start=client.epoch(record.get("StartTime")) if started else None,
        end=client.epoch(record.get("EndTime")) if over else None,
        running=running,
        logs=logs,
        logs_guessed=guessed,
        work_dir=record.get("WorkDir"),
        name=quote(record.get("JobName", "")) or None,
        user=record.get("UserId", "").partition("(")[0] or None,
        uid=record.get("UID") or record.get("UserId", "").partition("(")[2].rstrip(")") or None,
        reason=record.get("Reason"),
        restarts=max(_number(runs[-1].get("Restarts")) or 0, _count_runs(runs[:-1])),
        requeued=record is not runs[-1] and runs[-1]["JobState"] in _WAITING,
        exit_code=_number(exit_code) if over else None,
        signal=(_number(signal) or None) if over else None,
        failed_node=record.get("FailedNode"),
        component_ids=[record["JobId"]],
        earlier=[
            Attempt(run["JobState"], run["NodeList"], *(client.epoch(run.get(key)) for key in ("StartTime", "EndTime")))
            for run in started[:-1]
        ],
    )


def _count_runs(runs: list[Record]) -> int:
    """A job that is resized gets a new record without a restart."""
    return sum(run["JobState"] != "RESIZING" for run in runs)


def _shown_id(record: Record) -> str:
    if "ArrayJobId" in record and record.get("ArrayTaskId", "").isdigit():
        return f"{record['ArrayJobId']}_{record['ArrayTaskId']}"
    if "HetJobId" in record:
        return f"{record['HetJobId']}+{record.get('HetJobOffset', 0)}"
    return record["JobId"]


def _number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch("[0-9]{1,10}", text) else None


def _add_outages(job: SlurmJob, timeout: float) -> None:
    try:
        cluster = nodes.read_nodes(timeout)
        job.outages = {name: outage for name in job.nodes if name in cluster and (outage := cluster[name].outage)}
        if job.state == "NODE_FAIL" and job.end and not lost_nodes(job):
            # The node is back in service, and before 23.02 Slurm does not say which it was.
            past = nodes.read_past_outages(job.end, NODE_FAIL_MARGIN, timeout)
            job.outages |= {name: past[name] for name in job.nodes if name in past}
    except SlurmError as error:
        job.notes.append(f"the nodes' states were not all read: {error}")


def lost_nodes(job: SlurmJob) -> list[str]:
    """The nodes whose loss ended a NODE_FAIL job, as far as Slurm tells."""
    went_down = [
        name
        for name, outage in job.outages.items()
        if "DOWN" in re.findall("[A-Z_]+", outage.state)
        and outage.time
        and job.end
        and abs(outage.time - job.end) <= NODE_FAIL_MARGIN
    ]
    named = [job.failed_node] if job.failed_node else []
    return list(dict.fromkeys(named + went_down)) or (job.nodes if len(job.nodes) == 1 else [])
