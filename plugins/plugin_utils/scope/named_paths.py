"""Files that a job names after its hosts, such as logs/gpu04.log or gpu04/stderr."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from ..model.hosts import short_name

_WORD = re.compile(r"[^._-]+")
_MOST_WORDS = 8
_TRACE_OF_A_HOST = re.compile(r"(?!(?:rank|worker|trace)(?![a-z]))([A-Za-z0-9][\w.-]*)_\d+\.\d+\.pt\.trace\.json.*")


def hosts_in_paths(paths: Iterable[str], hosts: Collection[str]) -> dict[str, str]:
    """Each path's host, if a like path names another. Alone it may be an output for all, named after the first node."""
    short = {host: short_name(host) for host in hosts}
    uses = Counter(short.values())
    known = {name: host for host, name in short.items() if uses[name] == 1 and not name.isdigit()}

    @functools.cache
    def named(part: str) -> str | None:
        words = list(_WORD.finditer(part))
        spans = (part[one.start() : end.end()] for at, one in enumerate(words) for end in words[at : at + _MOST_WORDS])
        found = known.keys() & spans
        return found.pop() if len(found) == 1 else None

    families: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for path in paths:
        parts = path.split("/")
        naming = {name: depth for depth, part in reversed(list(enumerate(parts))) if (name := named(part))}
        if len(naming) == 1:
            ((name, depth),) = naming.items()
            families[*parts[:depth], parts[depth].replace(name, "\0")][path] = known[name]
    return {path: host for one in families.values() if len(set(one.values())) > 1 for path, host in one.items()}


def host_in_trace_name(path: str) -> str | None:
    """tensorboard_trace_handler names a file after the host and the process."""
    found = _TRACE_OF_A_HOST.fullmatch(path.rpartition("/")[2])
    return found[1] if found else None
