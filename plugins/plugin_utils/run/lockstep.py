"""A run needs all its hosts to take each step together. `serial` and some strategies do not let them."""

from __future__ import annotations

import fcntl
import os
from dataclasses import dataclass
from pathlib import Path

from ..bundle import files

# Also the ends of mitogen_free and mitogen_host_pinned.
_FREE_STRATEGIES = ("free", "host_pinned")


@dataclass
class Play:
    id: str
    strategy: str
    hosts: list[str]
    batch: list[str]  # those that `serial` lets run now

    @property
    def hosts_run_freely(self) -> bool:
        return self.strategy.endswith(_FREE_STRATEGIES) and len(self.hosts) > 1


def why_refused(play: Play, home: Path) -> str | None:
    if play.hosts_run_freely:
        return (
            f"gpuops.triage cannot run under the strategy {play.strategy}, since its hosts must take each step"
            " together: set `strategy: linear` on this play"
        )
    # Once the earlier batches have failed, the last one holds all the hosts that are left.
    if set(play.batch) != set(play.hosts) or _refusal_file(play, home).exists():
        return (
            "gpuops.triage cannot run in batches, since its verdict needs all the hosts at once:"
            " remove `serial` from this play"
        )
    return None


def is_first_to_refuse(play: Play, home: Path) -> bool:
    """A free strategy starts a run_once task for every host, though one failure fails them all.

    The first worker keeps this lock until it exits. So Ansible has its failure before any other host can go on.
    """
    files.make_folder(home)
    lock = files.open_private(_refusal_file(play, home), os.O_RDWR)
    fcntl.flock(lock, fcntl.LOCK_EX)
    if os.read(lock, 1):
        os.close(lock)
        return False
    os.write(lock, b"\n")
    return True


def _refusal_file(play: Play, home: Path) -> Path:
    return home / f"refused-{play.id}"
