"""Whether the controller has the hosts' storage mounted too."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator

from ....module_utils import deadline
from ....module_utils.evidence.mounts import Mounts
from .trees import Listed

# The controller's own mount may be the one that hangs; the hosts then do the work.
_PATIENCE = 3


def seen_by_controller(files: Iterable[Listed]) -> set[tuple[str, str]]:
    """The source and identity of each file that is provably the same one here."""
    listed = list(files)
    found: set[tuple[str, str]] = set()
    with contextlib.suppress(deadline.Stalled):
        found.update(deadline.in_child(lambda: _matching(listed), _PATIENCE))
    return found


def _matching(listed: list[Listed]) -> Iterator[tuple[str, str]]:
    mounts = Mounts()
    absent = {root for root in {file.root for file in listed} if not os.access(root, os.X_OK)}
    for file in listed:
        deadline.pulse()
        with contextlib.suppress(OSError, ValueError):
            if file.root not in absent and mounts.identity(os.stat(file.source)) == file.identity:
                yield file.source, file.identity
