"""How sure it is that a log is a Slurm job's."""

from __future__ import annotations

from ..model.logs import Log, MarkKind
from ..model.scope import Claim, Window
from ..slurm.model import NODE_LOSSES, SlurmJob
from .clocks import Clocks
from .files import is_named_for
from .job_names import has_job_id

# A file server may date a job's last lines this long after its end.
_LAST_WRITES = 30


def claim_to(log: Log, job: SlurmJob, named_logs: list[str], window: Window, clocks: Clocks) -> Claim:
    if not log.is_file:
        return Claim.OWN
    written = clocks.modified(log) or 0
    is_after_the_end = bool(job.end and written > job.end + _LAST_WRITES) and not job.running
    if job.state == "COMPLETED" and is_after_the_end and not has_job_id(log.source, job.ids):
        return Claim.WRITTEN_LATER  # the next job may have taken the name
    if is_named_for(job, log.source) or (log.source in named_logs and not is_after_the_end):
        return Claim.OWN
    return Claim.WRITTEN_LATER if window.until is not None and written > window.until else Claim.IN_ITS_FOLDER


def seen_by_a_lone_node(job: SlurmJob, logs: list[Log], named_logs: list[str]) -> set[Log]:
    """Only one host was asked for the job's folder, where jobs on other nodes write too."""
    if len(job.all_nodes) != 1 or not job.work_dir:
        return set()
    own = {log for log in logs if is_named_for(job, log.source) or log.source in named_logs}
    has_failed = job.state in ("FAILED", "OUT_OF_MEMORY", *NODE_LOSSES)
    if has_failed and not any(log.marks_between(MarkKind.PROGRESS) for log in own):
        return set()  # so the job's output went to one of the others
    return {log for log in logs if log not in own and log.source.startswith(f"{job.work_dir.rstrip('/')}/")}
