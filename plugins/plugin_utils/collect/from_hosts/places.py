"""Where a host is searched."""

from __future__ import annotations

import glob

from ....module_utils.evidence.finder import Place
from ...run.state import Focus
from ...settings.collection import Places

_CACHES = ("~/.cache", "~$SUDO_USER/.cache", "$XDG_CACHE_HOME")
_DUMPS = "_trace_rank_*"
_USUAL_FOLDERS = ("~", "/scratch", "/local_scratch", "/workspace", "/tmp")
_USUAL_DEPTH = 4


def places_for(wanted: Places, focus: Focus, host: str) -> list[Place]:
    """What the user named comes first, so that a file found twice keeps its place below the named folder."""
    job = focus.slurm_job or {}
    places = [Place(path) for path in (*focus.host_paths.get(host, ()), *focus.paths, *wanted.paths)]
    guessing = not places and not wanted.logs
    places += [Place(pattern, named_log=True) for pattern in (*focus.logs, *wanted.logs)]
    # The job's owner chose its paths. One whom Slurm does not name has only the rights that everyone has.
    owner = job.get("uid") or job.get("user") or "?"
    places += [
        Place(log, named_log=True, asked=not job["logs_guessed"], chosen_by=owner) for log in job.get("logs", ())
    ]
    # Whoever is on call is seldom the job's owner.
    caches = dict.fromkeys(_CACHES, "") | ({f"~{job['user']}/.cache": owner} if job.get("user") else {})
    prefixes = {f"{cache}/torch/{name}": user for cache, user in caches.items() for name in ("comm_lib", "nccl")}
    for prefix, user in (prefixes | {"/tmp/nccl": ""}).items():
        places.append(Place(prefix + _DUMPS, _USUAL_DEPTH, asked=False, chosen_by=user))
    if guessing and job.get("work_dir"):
        places.append(Place(glob.escape(job["work_dir"]), _USUAL_DEPTH, asked=False, chosen_by=owner))
    elif guessing:
        places += [Place(folder, _USUAL_DEPTH, asked=False) for folder in _USUAL_FOLDERS]
    return places


def describe(places: list[Place]) -> list[str]:
    named = [place.pattern for place in places if place.asked or not place.pattern.endswith(_DUMPS)]
    return [*named, "PyTorch's default dump paths"]
