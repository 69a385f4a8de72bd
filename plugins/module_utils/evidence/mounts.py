"""Mounted file systems, and proof that two hosts see the same file."""

from __future__ import annotations

import os
import re
from collections import Counter

from ..boot import boot_id
from ..mount_table import mount_table

# Their mount source names the server and export.
_NAMED_EXPORTS = ("nfs", "nfs4", "lustre", "ceph")
# Their source is only a label, so the inode's change time, to the nanosecond, must agree as well.
_LABELLED = ("gpfs", "beegfs", "wekafs", "panfs", "cifs", "smb3", "fuse.glusterfs", "fuse.ceph-fuse", "fuse.daos")
_TUNNELLED = re.compile(r"(localhost|127\.[\d.]+|\[::1\]|0@lo)(:|$)")
_STALLS_PER_MOUNT = 2


class Mounts:
    def __init__(self, mountinfo: str | None = None, boot: str | None = None) -> None:
        self._boot = boot or boot_id()
        self._by_device: dict[int, tuple[str, str]] = {}
        self.points: list[str] = []
        self._stalls: Counter[str] = Counter()
        for mount in mount_table(mountinfo):
            self._by_device[mount.device] = (mount.kind, mount.source)
            self.points.append(mount.point)

    def identity(self, status: os.stat_result) -> str:
        """Equal on two hosts only for one and the same file. It starts with `net` on network storage."""
        kind, source = self._by_device.get(status.st_dev, ("", ""))
        if kind in _NAMED_EXPORTS and not _TUNNELLED.match(source):
            return f"net {kind.rstrip('4')} {source} {status.st_ino}"
        if kind in _LABELLED or kind in _NAMED_EXPORTS:
            return f"net {kind} {source} {status.st_ino} {status.st_ctime_ns}"
        return f"{self._boot} {status.st_dev} {status.st_ino}"

    def note_stall(self, path: str) -> None:
        self._stalls[self._point_of(path)] += 1

    def is_hung(self, path: str) -> bool:
        """One dead storage target may hang a single file, so a mount is given up only when it stalls again."""
        return bool(self._stalls) and self._stalls[self._point_of(path)] >= _STALLS_PER_MOUNT

    def _point_of(self, path: str) -> str:
        return max(
            (point for point in self.points if (path + "/").startswith(point.rstrip("/") + "/")), key=len, default="/"
        )
