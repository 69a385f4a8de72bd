"""The logs that the owner's other jobs write beside a job's own."""

from __future__ import annotations

import glob
import posixpath

from . import client, logpaths
from .model import SlurmJob

_COLUMNS = {
    "JobID": "JobId",
    "ArrayJobID": "ArrayJobId",
    "ArrayTaskID": "ArrayTaskId",
    "Name": "JobName",
    "BatchHost": "BatchHost",
    "WorkDir": "WorkDir",
    "StdOut": "StdOut",
    "StdErr": "StdErr",
}
_STARTED = "running,suspended,completing,completed,cancelled,failed,timeout,node_fail,preempted,out_of_memory"
_WIDTH = 1024


def logs_of_other_jobs(job: SlurmJob, timeout: float) -> list[str]:
    """The paths, for the jobs that slurmctld still remembers. Slurm's default names tell that by themselves."""
    wanted = ",".join(f"{column}:{_WIDTH}\x1f" for column in _COLUMNS)
    query = ["--all", "--noheader", f"--states={_STARTED}", f"--user={job.uid or job.user}", f"--Format={wanted}"]
    folders = {posixpath.dirname(log) for log in job.logs} | {job.work_dir}
    nearby = tuple(f"{folder.rstrip('/')}/" for folder in folders if folder)
    paths = set()
    for line in client.run(["squeue", *query], timeout).split("\n"):
        record = client.present(dict(zip(_COLUMNS.values(), line.split("\x1f"), strict=False)))
        if "StdOut" in record and record.get("JobId") not in job.component_ids:
            paths.update(logpaths.log_globs(record | {"UserId": job.user or ""})[0])
    exact = (path for path in paths if path == glob.escape(path) and path.startswith(nearby))
    return sorted(path for path in exact if not posixpath.basename(path).startswith("slurm-") and path not in job.logs)
