"""What a file's path says of the job or attempt that wrote it."""

from __future__ import annotations

import contextlib
import fnmatch
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

_SLURM_OUTPUT = re.compile(r"(?:^|/)slurm-(\d{1,10})(_\d+)?[^/]*$")
_PBS_OUTPUT = re.compile(r"\.[oe](\d{2,10})(?:[.-]\d+)?$")
_JOB_FOLDER = re.compile(r"(?:^|/)(?:job|jobid|slurm|run|version)[-_]?(\d{1,14})/")
# A number that names a folder or ends a name, with the word before it.
_NUMBERED = re.compile(r"(?:^|/|([a-z]*)[-_.])([1-9]\d{0,9})(?:[_-]\d{1,4})?(?=(/|\.(?:out|err|log|txt)(?:\.gz)?$))")
_NOT_A_JOB = re.compile(r"(rank|node|host|gpu|task|worker|proc|pid|step|iter|epoch|ckpt|checkpoint|seed|[nr]ccl)$")
_RUN_FILE = re.compile(r"(?<![a-z])(?:run|job)[-_.]?(\d{1,10})\.\w+$")
_ATTEMPT = re.compile(r"(?<![a-z])(?:attempt|cycle|restart|requeue|retry|try)[-_.]?(\d{1,4})(?!\d)")
_START_TIME = re.compile(r"(?<!\d)(20\d\d)-?(\d\d)-?(\d\d)[-_/T.]{1,2}(\d\d)[-_:.]?(\d\d)(?:[-_:.]?\d\d)?(?!\d)")
# The ranks of one job start within this many seconds of each other.
_STARTING_SECONDS = 300
# Smaller numbers are too common to be taken for a job's id by their size.
_TELLING_ID = 10000
# srun numbers a job's tasks from 0.
_LOWEST_GUESSED_ID = 100


def has_job_id(path: str, job_ids: Collection[str]) -> bool:
    return not set(job_ids).isdisjoint(re.findall(r"(?=(?<!\d)(\d+(?:_\d+)?))", path))


def names_another_job(path: str, job_ids: list[str], may_number_a_task: bool) -> bool:
    """Jobs that run side by side share a folder, and name their files and folders by their ids."""
    path = path.lower()
    if output := _SLURM_OUTPUT.search(path):
        return output[1] + (output[2] or "") not in job_ids
    if has_job_id(path, job_ids):
        return False
    own = int(re.split(r"\D", job_ids[0])[0] or 0)
    for word, number, ending in _NUMBERED.findall(path):
        if _NOT_A_JOB.search(word):
            continue
        if own >= _TELLING_ID and abs(int(number) - own) < own / 10:
            return True
        if word in ("job", "slurm") or (ending.startswith((".out", ".err")) and not may_number_a_task):
            return True
    return False


def outputs_of_any_job(globs: Iterable[str], job_ids: Collection[str]) -> re.Pattern[str]:
    """Matches what a job's outputs are called when the same script runs under another id."""
    ids = "|".join(job_id.replace("_", "[-_.]") for job_id in sorted(job_ids, key=len, reverse=True))
    patterns = []
    for each in globs:
        parts = re.split(rf"(?<!\d)(?:{ids})(?![\d\]])", each)
        if len(parts) > 1 and not any(_NOT_A_JOB.search(part.lower().rstrip("-_.")) for part in parts[:-1]):
            # The stand-in is a character that no path holds.
            patterns.append(fnmatch.translate("\0".join(parts)).replace("\0", r"\d+(?:[-_.]\d+)?"))
    return re.compile("|".join(patterns) or "(?!)")


def jobs_in_paths(paths: Iterable[str]) -> dict[str, int]:
    """The job number of each path that has one. It rises from one job to the next."""
    found: dict[str, int] = {}
    guessed: dict[str, int] = {}
    for path in paths:
        lower = _without_times(path)
        if certain := _SLURM_OUTPUT.search(lower) or _PBS_OUTPUT.search(lower) or _JOB_FOLDER.search(lower):
            found[path] = int(certain[1])
        elif numbers := [
            int(number)
            for word, number, ending in _NUMBERED.findall(lower)
            if not _NOT_A_JOB.search(word) and (ending.startswith((".out", ".err")) or word == "job")
        ]:
            guessed[path] = numbers[-1]
    return found | {
        path: guessed[path] for family in _families(guessed) if _are_ids(family, guessed) for path in family
    }


def possible_job_series(paths: Collection[str]) -> list[dict[str, int]]:
    """Paths that differ only in a number that may count runs, but also processes. It rises from one to the next."""
    ids, runs = {}, {}
    for path in paths:
        lower = _without_times(path)
        found = [int(number) for word, number, _ in _NUMBERED.findall(lower) if not _NOT_A_JOB.search(word)]
        if run := _RUN_FILE.search(lower):
            runs[path] = int(run[1])
        elif found and found[-1] >= _LOWEST_GUESSED_ID:
            ids[path] = found[-1]
    # Hosts and ranks have adjacent numbers.
    series = [each for each in _in_families(ids) if set(each.values()).isdisjoint(n + 1 for n in each.values())]
    return [each for each in series + _in_families(runs) if len(set(each.values())) > 1]


def _in_families(numbers: dict[str, int]) -> list[dict[str, int]]:
    return [{path: numbers[path] for path in family} for family in _families(numbers)]


def started_earlier(paths: Iterable[str]) -> list[str]:
    """Of paths that are named by the time at which a run started, those of all but the newest run."""
    series: dict[str, dict[str, datetime]] = defaultdict(dict)
    for path in paths:
        for stamp in list(_START_TIME.finditer(path))[-1:]:
            with contextlib.suppress(ValueError):
                series[path[: stamp.start()]][path] = datetime.strptime("".join(stamp.groups()), "%Y%m%d%H%M")
    earlier = []
    for starts in series.values():
        newest = max(starts.values(), default=datetime.min)
        earlier += [path for path, start in starts.items() if (newest - start).total_seconds() > _STARTING_SECONDS]
    return earlier


def attempt_in_path(path: str) -> int | None:
    numbers = _ATTEMPT.findall(path.lower())
    return int(numbers[-1]) if numbers else None


def _without_times(path: str) -> str:
    return _START_TIME.sub("time", path).lower()


def _families(paths: Iterable[str]) -> list[list[str]]:
    """Paths that differ only in their numbers."""
    families = defaultdict(list)
    for path in paths:
        families[re.sub(r"\d+", "0", path)].append(path)
    return list(families.values())


def _are_ids(family: list[str], numbers: dict[str, int]) -> bool:
    """Not the numbers of tasks, nor of hosts such as c-101 and c-102, which each have a file or folder."""
    folders = {path.rpartition("/")[0] for path in family}
    return min(numbers[path] for path in family) >= _LOWEST_GUESSED_ID and len(folders) == 1
