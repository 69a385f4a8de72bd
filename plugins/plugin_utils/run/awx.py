"""What differs under AWX: the container is thrown away, may lack libraries, and may be one slice of a job."""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path

from ...module_utils.mount_table import mount_table
from ..settings.archive import Archive
from .state import Run

_LIBRARIES = ("ClusterShell", "msgspec", "numpy", "zstandard")
# AWX mounts the job's own folder here, and deletes it afterwards.
_JOB_FOLDER = Path("/runner")
# A path exposed with :O is an overlay, whose writes are dropped.
_FLEETING_KINDS = ("overlay", "tmpfs", "ramfs", "fuse.fuse-overlayfs")
_EMPTY_DIR = "/kubernetes.io~empty-dir/"


def warnings(run: Run) -> list[str]:
    found = []
    if not run.settings(Archive).host and vanishes(run.bundle.root):
        found.append(
            "THE BUNDLE WILL BE LOST when this AWX job ends. Set triage_output_dir to a folder that is mounted into"
            " the job, or set triage_archive_host and triage_archive_dir (see docs/awx.md)."
        )
    if missing := [name for name in _LIBRARIES if not importlib.util.find_spec(name)]:
        found.append(
            f"This execution environment lacks {', '.join(missing)}. Evidence is still gathered; for the rest,"
            " install them, or build the collection's execution-environment.yml."
        )
    return found


def vanishes(folder: Path, mountinfo: str | None = None) -> bool:
    """Whether a folder goes with the job's container. The working directory is the job's copy of the project."""
    folder = Path(os.path.realpath(folder))
    above = [mount for mount in mount_table(mountinfo) if folder.is_relative_to(mount.point)]
    if not above:
        return True
    # Of several mounts on one point, the last is on top.
    mount = max(reversed(above), key=lambda mount: len(mount.point))
    point = Path(mount.point)
    if any(folder.is_relative_to(own) and own.is_relative_to(point) for own in (Path.cwd(), _JOB_FOLDER)):
        return True
    return mount.point == "/" or mount.kind in _FLEETING_KINDS or _EMPTY_DIR in f"{mount.root}/"
