"""Where a job's output went, as globs."""

from __future__ import annotations

import glob
import os
import posixpath
import re
from collections.abc import Sequence

from . import client, srun_line
from .model import Record

RESTART_SYMBOL = re.compile(r"%\d*r")
_SYMBOL = re.compile(r"%(\d*)(.?)|[^%]+", re.DOTALL)
_OPTION = re.compile(r"\s(?:--(output|error)[= ]|-([oe]) ?)(\S+)")
# srun takes these for the tasks whose output it should pass on, or drop.
_NO_FILE = re.compile(r"all|none|-|\d+", re.IGNORECASE)
_NOT_AN_ARRAY = "4294967294"
_ANY_NUMBER = "[0-9]*"
_MAX_PADDING = 10
# Every host tries each glob, and a script may run thousands of steps. The last ones are nearest to the failure.
_MOST_STEP_GLOBS = 100


def log_globs(job: Record, steps: Sequence[Record] = (), restart_count: int | None = None) -> tuple[list[str], bool]:
    """The globs for one run of a job, and whether they are a guess. Without `restart_count`, %r matches anything."""
    batch_step = next((step for step in steps if step["Step"] == "batch"), {})
    batch_host = job.get("BatchHost") or batch_step.get("NodeList", "")
    globs, guessed = _batch_globs({**job, "BatchHost": batch_host}, restart_count)
    started_by_srun = [job] if srun_line.is_srun(job.get("SubmitLine", "")) else []
    sruns = [step for step in steps if step["Step"].isdigit()] or started_by_srun
    of_steps = list(dict.fromkeys(path for step in sruns for path in _step_globs(job, step)))
    return list(dict.fromkeys([*globs, *of_steps[-_MOST_STEP_GLOBS:]])), guessed


def runs_a_script(job: Record) -> bool:
    """Only such a job has an output file of its own. That of srun or salloc goes to a terminal."""
    command = posixpath.basename(job.get("SubmitLine", "").partition(" ")[0])
    return job["BatchFlag"] != "0" if "BatchFlag" in job else command not in ("srun", "salloc")


def is_forgotten(job: Record) -> bool:
    return runs_a_script(job) and "StdOut" not in job and "o" not in _sbatch_options(job)


def _batch_globs(job: Record, restart_count: int | None) -> tuple[list[str], bool]:
    if not runs_a_script(job):
        return [], False
    numbers = _job_numbers(job) | {"J": job.get("JobId", ""), "n": "0", "t": "0"}
    numbers |= {} if restart_count is None else {"r": str(restart_count)}
    others = _job_names(job) | {"N": glob.escape(job["BatchHost"].partition(".")[0])}
    patterns = [job[key] for key in ("StdOut", "StdErr") if key in job]
    if "StdOut" not in job:
        # Accounting has no paths before Slurm 24.05. It may have sbatch's options.
        patterns += _sbatch_options(job).values()
    globs = _in_folder(job.get("WorkDir", ""), [_expand(pattern, numbers, others) for pattern in patterns])
    if is_forgotten(job):
        stems = [_expand(stem, numbers, others) for stem in (["%A_%a", "%j"] if "ArrayTaskId" in job else ["%j"])]
        usual = [f"{below}*[-_.]{stem}.{end}" for stem in stems for below in ("", "logs/") for end in ("out", "err")]
        globs += _in_folder(job.get("WorkDir", ""), usual)
    return globs, "StdOut" not in job


def _step_globs(job: Record, step: Record) -> list[str]:
    """Each task, node or step may have its own file. Slurm keeps a step's paths and folder only since 25.05."""
    options = srun_line.options(step.get("SubmitLine", ""))
    patterns = [step.get(key) or options.get(letter, "") for key, letter in (("StdOut", "o"), ("StdErr", "e"))]
    patterns = [pattern for pattern in patterns if pattern and not _NO_FILE.fullmatch(posixpath.basename(pattern))]
    if not patterns:
        return []
    nodes = [node.partition(".")[0] for node in client.node_names(step["NodeList"])] if "NodeList" in step else []
    others = _job_names(job) | dict.fromkeys("nrst", _ANY_NUMBER)
    others["J"] = f"*{glob.escape(job.get('JobId', ''))}.{_ANY_NUMBER}"
    others["N"] = glob.escape(os.path.commonprefix(nodes)) + ("" if len(nodes) == 1 else "*")
    # Where srun made the job, the job's folder is already that of its --chdir.
    chdir = options.get("D", "")
    folder = posixpath.join(job.get("WorkDir", ""), chdir if runs_a_script(job) or chdir.startswith("/") else "")
    return _in_folder(folder, [_expand(pattern, _job_numbers(job), others) for pattern in patterns])


def _job_numbers(job: Record) -> dict[str, str]:
    job_id, task = job.get("JobId", ""), job.get("ArrayTaskId", _NOT_AN_ARRAY)
    return {"j": job_id, "A": job.get("ArrayJobId", job_id), "a": task, "b": task[-1]}


def _job_names(job: Record) -> dict[str, str]:
    user = job.get("UserId", "").partition("(")[0]
    return {"%": "%", "x": glob.escape(job.get("JobName", "")), "u": glob.escape(user)}


def _expand(pattern: str, numbers: dict[str, str], others: dict[str, str]) -> str:
    """Fill in a filename pattern. `numbers` may be padded, `others` are globs, and the rest match anything."""
    if "\\" in pattern:
        return glob.escape(pattern.replace("\\", ""))

    def fill(match: re.Match[str]) -> str:
        width, symbol = match.groups()
        if not symbol:
            return glob.escape(match[0])
        if symbol in numbers:
            return glob.escape(numbers[symbol].zfill(min(int(width[:9] or 0), _MAX_PADDING)))
        return others.get(symbol) or "*"

    return _SYMBOL.sub(fill, pattern)


def _in_folder(folder: str, globs: list[str]) -> list[str]:
    paths = (posixpath.join(glob.escape(folder), each) for each in globs)
    return [path for path in dict.fromkeys(paths) if path.startswith("/") and not path.startswith("/dev/null")]


def _sbatch_options(job: Record) -> dict[str, str]:
    """By their letters. The submit line has lost its quotes, and the script's arguments may include an --output too."""
    line = re.split(r"\s--wrap\b|\.(?:sh|bash|sbatch|slurm|sub|job|py)(?:\s|$)", job.get("SubmitLine", ""))[0]
    return {(long or short)[0]: path for long, short, path in _OPTION.findall(line)}
