"""The hosts' lists of files, kept once however many hosts give the same list."""

from __future__ import annotations

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ....module_utils.rights.opener import OPERATOR
from ...bundle import files
from ...run.state import Run

# Later hosts are spared listing a shared folder that has at least this many files.
_WORTH_SPARING = 100


class Listed(NamedTuple):
    """A file as a host sees it."""

    root: str
    relative: str
    kind: str
    size: int
    mtime_ns: int
    identity: str
    asked: bool  # found where the user said to look
    named_log: bool
    origin: Sequence[Any] = OPERATOR
    recorded_on: str = ""  # the host that a trace names as its own

    @property
    def source(self) -> str:
        return f"{self.root.rstrip('/')}/{self.relative}"


@dataclass
class Tree:
    """The files below one searched folder."""

    files: list[Listed]
    seen_by: dict[str, str] = field(default_factory=dict)  # host: the folder, as that host names it


class Trees:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._folder = run.work / "trees" / run.focus.part

    def known(self) -> dict[str, str]:
        """The folders that need no second listing: each one's proof of identity, and its list's name."""
        return dict(map(files.read_json, (self._folder / "known").glob("*.json")))

    def save(self, host: str, listed: Iterable[Listed], whole: Mapping[str, str], same: Mapping[str, str]) -> None:
        """`whole` has the identities of folders whose lists hold for any host; `same` the names of reused lists."""
        by_root: dict[str, list[Listed]] = defaultdict(list)
        for file in listed:
            by_root[file.root].append(file)
        names = dict(same)
        for root, found in by_root.items():
            name = _digest(f"{file.identity}\0{file.relative}\0{file.asked}\0{file.origin[0]}" for file in found)
            if not (self._folder / f"{name}.json").exists():
                files.write_json(self._folder / f"{name}.json", found)
            if root in whole and len(found) >= _WORTH_SPARING:
                files.write_json(self._folder / "known" / f"{name}.json", [whole[root], name])
            names[f"{root}/" if root in names else root] = name
        files.write_json(self._host_path(host), names)

    def load(self) -> list[Tree]:
        trees: dict[str, Tree] = {}
        for host in self._run.focus.hosts:
            for root, name in files.read_json(self._host_path(host), {}).items():
                if name not in trees:
                    trees[name] = Tree(list(map(Listed._make, files.read_json(self._folder / f"{name}.json"))))
                trees[name].seen_by.setdefault(host, root.rstrip("/") or "/")
        return list(trees.values())

    def forget(self) -> None:
        """A list's name says nothing of sizes, so a later survey would take these for its own."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _host_path(self, host: str) -> Path:
        return self._folder / "hosts" / f"{self._run.node_ranks[host]}.json"


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode(errors="backslashreplace")).hexdigest()
