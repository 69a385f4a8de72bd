"""Expanding a glob through an Opener. The standard library's would list any folder that a user's link leads to."""

from __future__ import annotations

import contextlib
import fnmatch
import re
from typing import Iterator

from .. import deadline
from .folder import NotTheirsToRead
from .opener import Opener, Origin

_ESCAPED = re.compile(r"\[([*?[])\]")
_WILDCARD = re.compile(r"[*?[]")


def plain_names(pattern: str) -> list[str]:
    """An absolute pattern's names before its first wildcard, with glob.escape() undone."""
    names = []
    for part in pattern.split("/")[1:]:
        if _has_wildcard(part):
            break
        names.append(_ESCAPED.sub(r"\1", part))
    return names


class Expansion:
    """`matches` are those of glob.glob(pattern, recursive=True); `refused` are the folders that were kept out of."""

    def __init__(self, opener: Opener, pattern: str, origin: Origin) -> None:
        self._opener, self._origin = opener, origin
        self.refused: dict[str, NotTheirsToRead] = {}
        paths = [""]
        *above, last = pattern.split("/")[1:]
        for part in above:
            paths = list(dict.fromkeys(found for path in paths for found in self._step(path, part)))
        if last == "**":
            # Every folder, and every file in them.
            folders = [folder for path in paths for folder in self._below(path)]
            paths = folders + [found for folder in folders for found in self._step(folder, "*")]
        else:
            paths = [found for path in paths for found in self._step(path, last)]
        self.matches = sorted({path or "/" for path in paths})

    def _step(self, path: str, part: str) -> Iterator[str]:
        if part == "**":
            yield from self._below(path)
            return
        with self._looking_in(path):
            folder = self._opener.folder(path or "/", self._origin)
            if _has_wildcard(part):
                names = [one.name for one in folder.names() if part.startswith(".") or not one.name.startswith(".")]
                yield from (f"{path}/{name}" for name in fnmatch.filter(names, part))
            else:
                folder.lstat(name := _ESCAPED.sub(r"\1", part))
                yield f"{path}/{name}"

    def _below(self, top: str) -> Iterator[str]:
        """`top` and the folders below it, each once: by its own name if it has one here, else by a link."""
        waiting, seen = [top], set()
        while waiting:
            path = waiting.pop()
            with self._looking_in(path):
                folder = self._opener.folder(path or "/", self._origin)
                if folder.real not in seen:
                    seen.add(folder.real)
                    yield path
                    names = [one for one in folder.names() if not one.name.startswith(".")]
                    waiting[:0] = [f"{path}/{one.name}" for one in names if one.is_link]
                    waiting += [f"{path}/{one.name}" for one in names if one.is_folder]

    @contextlib.contextmanager
    def _looking_in(self, path: str) -> Iterator[None]:
        deadline.pulse()
        try:
            yield
        except NotTheirsToRead as refused:
            self.refused[path] = refused
        except OSError:
            pass  # no folder, or none that we can read


def _has_wildcard(part: str) -> bool:
    return bool(_WILDCARD.search(_ESCAPED.sub("", part)))
