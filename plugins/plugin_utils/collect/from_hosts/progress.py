"""One line of progress every few seconds, for all the workers together."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from ...bundle import files
from ...text import size_text

INTERVAL = 5


class Progress:
    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        self._folder, self._say = folder, say
        self._unreported = 0
        self._started = self._reported = time.monotonic()

    def add(self, size: int) -> None:
        self._unreported += size
        if time.monotonic() - self._reported >= 1:
            self.flush()

    def flush(self) -> None:
        if not self._unreported:
            return
        self._reported, path = time.monotonic(), self._folder / "progress.json"
        with files.locked(self._folder / "progress.lock"):
            done, said = files.read_json(path, [0, self._started])
            done, self._unreported = done + self._unreported, 0
            if self._reported - said >= INTERVAL:
                said = self._reported
                self._say(f"Fetched {size_text(done)} of {size_text(files.read_json(self._folder / 'total.json'))}")
            files.write_json(path, [done, said])
