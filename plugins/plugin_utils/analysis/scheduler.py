"""What Slurm's record of an attempt says about its end."""

from __future__ import annotations

import re

from ..model.findings import Fault
from ..model.verdict import Cause, Outcome
from ..slurm.model import NODE_LOSSES, UNKNOWN, Outage, SlurmAttempt, SlurmJob

_ENDINGS = {
    "NODE_FAIL": (Cause.NODE, "Slurm lost a node of the job: run it again without that node."),
    "BOOT_FAIL": (Cause.NODE, "A node of the job did not boot: run it again without that node."),
    "OUT_OF_MEMORY": (Cause.APPLICATION, "The job outgrew its host memory: ask for more with --mem, or use less."),
    "TIMEOUT": (
        Cause.SCHEDULER,
        "The job reached its time limit: raise --time, unless its log shows that it had hung.",
    ),
    "DEADLINE": (Cause.SCHEDULER, "The job could not finish before its --deadline: move it, or shorten --time."),
    "PREEMPTED": (Cause.SCHEDULER, "A job of higher priority took the nodes: run it again."),
    "REQUEUED": (Cause.SCHEDULER, "The job was put back in the queue, and Slurm will run it again."),
    "CANCELLED": (Cause.SCHEDULER, "Someone cancelled the job: ask why, since a hung job often ends this way."),
    "FAILED": (Cause.UNKNOWN, "Slurm knows only the exit status: the cause is in the job's log."),
    UNKNOWN: (Cause.UNKNOWN, "Slurm ran the job again, and has kept no record of why: read the job's log."),
}
_NEVER_LAUNCHED = "The batch script never started: check that the folder for its output exists and is writable."
# Reasons that slurmctld and NHC set by themselves. Any other may be plain maintenance.
_BROKEN = re.compile(
    r"Not responding|Node unexpectedly rebooted|Prolog error|Low (?:RealMemory|socket|CPUs)|NHC:"
    r"|gres/\S+ count (?:too low|reported lower)",
    re.I,
)
# The node is left unusable, but a dead file server or the job itself may be the cause.
_STUCK = re.compile(r"Kill task failed|Epilog error|Prolog/Epilog failure|batch job complete failure", re.I)
# A silent node is marked down after SlurmdTimeout, 300 s by default, and up to one more round of pings.
_NOTICED_WITHIN = 400


def outcome_by_slurm(job: SlurmJob, attempt: SlurmAttempt) -> Outcome | None:
    if attempt.state == "COMPLETED":
        return Outcome.COMPLETED
    if attempt.state in _ENDINGS:
        return Outcome.ENDED if _ENDINGS[attempt.state][0] is Cause.SCHEDULER else Outcome.FAILED
    return Outcome.RUNNING if job.running else None


def slurm_faults(job: SlurmJob, attempt: SlurmAttempt) -> list[Fault]:
    """Hosts are Slurm's node names."""
    outages = {node: outage for node, outage in job.outages.items() if node in attempt.nodes} | attempt.went_down
    lost: list[str | None] = [*attempt.failed_nodes] or [None]
    faults = [_ending(job, attempt, node, outages) for node in lost if attempt.state in _ENDINGS]
    return faults + [_outage(attempt, node, outage) for node, outage in outages.items() if node not in lost]


def fell_silent_afterwards(job: SlurmJob, attempt: SlurmAttempt) -> set[str]:
    """The nodes that Slurm missed only after the attempt had ended for another reason. They may have died since."""
    if attempt.end is None or attempt.state in NODE_LOSSES:
        return set()
    outages = (job.outages | attempt.went_down).items()
    return {node for node, outage in outages if outage.is_a_silence and (outage.time or 0) >= attempt.end}


def _ending(job: SlurmJob, attempt: SlurmAttempt, node: str | None, outages: dict[str, Outage]) -> Fault:
    cause, advice = _ENDINGS[attempt.state]
    details = [f"exit code {attempt.exit_code}"] if attempt.exit_code else []
    details += [f"signal {attempt.signal}"] if attempt.signal and attempt.state == "FAILED" else []
    details += [attempt.reason] if attempt.reason else []
    text = f"job {job.id} was requeued" if attempt.state == UNKNOWN else f"job {job.id} ended {attempt.state}"
    text += f" ({', '.join(details)})" if details else ""
    if node:
        text += f": {_describe(node, outages[node])}" if node in outages else f" on {node}"
    if attempt.reason == "JobLaunchFailure":
        advice = _NEVER_LAUNCHED
    signature = f"slurm-job-{attempt.state.lower().replace('_', '-')}"
    return Fault(node, "slurm", None, signature, cause, text, advice=advice, time=attempt.end)


def _outage(attempt: SlurmAttempt, node: str, outage: Outage) -> Fault:
    began, ended = attempt.start, attempt.end
    failed_then = (
        attempt.state in _ENDINGS
        and node in attempt.nodes
        and bool(began and ended and outage.time and began <= outage.time <= ended + _NOTICED_WITHIN)
    )
    if failed_then and _BROKEN.match(outage.reason):
        signature, cause, advice = "slurm-node-broken", Cause.NODE, "Slurm found this node faulty: keep jobs off it."
    elif failed_then and _STUCK.match(outage.reason):
        signature, cause, advice = (
            "slurm-node-stuck",
            Cause.UNKNOWN,
            "Look on this node for processes that will not end.",
        )
    else:
        signature, cause, advice = "slurm-node-out-of-service", Cause.NONE, "Nothing shows that this ended the job."
    return Fault(node, "slurm", None, signature, cause, _describe(node, outage), advice=advice, time=outage.time)


def _describe(node: str, outage: Outage) -> str:
    return f"Slurm marked {node} {outage.state}" + (f" ({outage.reason})" if outage.reason else "")
