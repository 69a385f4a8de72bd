"""Walking folders for evidence, past links that loop and mounts that hang."""

from __future__ import annotations

import errno
import os
import re
import stat
from typing import Collection, Iterator, NamedTuple

from .. import deadline
from ..rights.folder import Folder, Name, NotTheirsToRead
from ..rights.opener import OPERATOR, Located, Opener, Origin
from ..rights.patterns import Expansion, plain_names
from .kinds import NOT_EVIDENCE, Kinds, host_of_trace
from .marker import Marker
from .mounts import Mounts
from .sample import read_sample

MAX_FILES = 1_000_000
MAX_DEPTH = 64
_LISTED_BYSTANDERS = 1000
# A link out of the searched folder is followed only if its name promises evidence: `data -> /datasets` does not.
_PROMISING = re.compile(r"prof|trac|log|dump|nsys|nsight|quorum|rank|node|out|run|latest|debug|^fr\b", re.IGNORECASE)


class Place(NamedTuple):
    """Somewhere to look: a folder, a file or a glob."""

    pattern: str
    depth: int = MAX_DEPTH
    named_log: bool = False  # whatever it matches is a log
    asked: bool = True  # False for the usual places, where what is absent or foreign is not worth a word
    chosen_by: str = ""  # as in Origin


class Found(NamedTuple):
    root: str
    relative: str
    kind: str
    size: int
    mtime_ns: int
    identity: str
    place: int
    origin: Origin = OPERATOR
    recorded_on: str = ""  # the host that a trace names as its own


class Skipped(NamedTuple):
    source: str
    reason: str
    is_problem: bool  # evidence may have been missed


class _Stop(NamedTuple):
    """One step of the walk. An empty root means that `path` is still a pattern."""

    place: int
    root: str
    path: str
    depth: int
    origin: Origin = OPERATOR


class Listing:
    def __init__(self) -> None:
        self.files: list[Found] = []
        self.skipped: list[Skipped] = []
        self.stops: list[_Stop] = []
        self.visited: list[str] = []
        # Searched folders, with their identities: those whose list is true of any host that mounts them,
        # and those that were not listed because another host has.
        self.whole: dict[str, str] = {}
        self.same: dict[str, str] = {}
        self.peculiar = False  # this step met something that another host might see otherwise


def find(places: list[Place], kinds: Kinds, timeout: float, known: Collection[str] = ()) -> Listing:
    walk = _Walk(places, kinds, set(known))
    result = Listing()
    unlisted = bystanders = 0
    while walk.stack:
        try:
            for step in deadline.in_child(walk.steps, timeout):
                result.whole.update(step.whole)
                result.same.update(step.same)
                if step.peculiar:
                    result.whole.pop(walk.stack[-1].root, None)
                walk.advance(step)
                result.files += step.files
                for skipped in step.skipped:
                    bystanders += not skipped.is_problem
                    if skipped.is_problem or bystanders <= _LISTED_BYSTANDERS:
                        result.skipped.append(skipped)
                    else:
                        unlisted += 1
                if len(result.files) > MAX_FILES:
                    result.skipped.append(Skipped(walk.marker.get(), f"stopped after {MAX_FILES:,} files", True))
                    result.whole.clear()
                    return result
        except deadline.Stalled as stalled:
            result.whole.clear()
            result.skipped.append(Skipped(walk.avoid_stuck_path(), f"the file system hangs: {stalled}", True))
    if unlisted:
        result.skipped.append(Skipped("...", f"{unlisted:,} more files that are not evidence", False))
    return result


class _Walk:
    """The parent follows the child's stack step by step, so that a new child can go on from where one got stuck."""

    def __init__(self, places: list[Place], kinds: Kinds, known: set[str]) -> None:
        self._places, self._kinds, self._known, self._mounts = places, kinds, known, Mounts()
        self.marker = Marker()
        self.stack = [_Stop(number, "", place.pattern, place.depth) for number, place in enumerate(places)][::-1]
        self._visited: set[str] = set()
        self._stuck: set[str] = set()

    def advance(self, step: Listing) -> None:
        self.stack[-1:] = step.stops[::-1]
        self._visited.update(step.visited)

    def avoid_stuck_path(self) -> str:
        path = self.marker.get()
        if path in self._stuck or path == self.stack[-1].path:
            self.stack.pop()
        self._stuck.add(path)
        self._mounts.note_stall(path)
        return path

    def steps(self) -> Iterator[Listing]:
        self._opener = Opener()
        while self.stack:
            stop, step = self.stack[-1], Listing()
            self._guarded(stop, stop.path, step)
            self.advance(step)
            yield step

    def _guarded(self, stop: _Stop, path: str, step: Listing, inside: Folder | None = None) -> None:
        place = self._places[stop.place]
        self.marker.set(path)
        deadline.pulse()
        try:
            if self._stuck and self._hangs(path):
                step.peculiar = True
                if place.asked and path not in self._stuck:
                    step.skipped.append(Skipped(path, "the file system hangs", True))
            elif not stop.root:
                self._expand(stop, step)
            elif inside is None:
                self._enter(stop, step)
            else:
                name = path.rpartition("/")[2]
                self._consider(stop, path, Located(inside, name, inside.lstat(name)), step)
        except NotTheirsToRead as refused:
            self._note_refusal(stop, path, refused, step)
        except OSError as error:
            step.peculiar = True
            harmless = isinstance(error, FileNotFoundError) or error.errno == errno.ELOOP
            if place.asked or not (harmless or isinstance(error, PermissionError)):
                step.skipped.append(Skipped(path, error.strerror or str(error), not harmless))

    def _note_refusal(self, stop: _Stop, path: str, refused: NotTheirsToRead, step: Listing) -> None:
        place, name = self._places[stop.place], os.path.basename(path)
        sought = place.asked or place.named_log or path == stop.root or not stop.root
        promising = bool(_PROMISING.search(name) or self._kinds.classify(path, bytes)[0])
        step.peculiar = True
        step.skipped.append(Skipped(path, str(refused.strerror), sought or promising))

    def _hangs(self, path: str) -> bool:
        return any((path + "/").startswith(stuck + "/") for stuck in self._stuck) or self._mounts.is_hung(path)

    def _expand(self, stop: _Stop, step: Listing) -> None:
        place = self._places[stop.place]
        # A user's $NAME must not be filled in from our environment.
        pattern = (
            os.path.expanduser(stop.path) if place.chosen_by else os.path.expandvars(os.path.expanduser(stop.path))
        )
        if place.chosen_by and not pattern.startswith("/"):
            return  # the home of a user whom this host does not know
        pattern = os.path.abspath(pattern)
        matches, origin = [pattern], Origin(place.chosen_by, pattern.count("/"))
        if not self._exists(pattern, origin):
            plain = plain_names(pattern)
            origin = Origin(place.chosen_by, len(plain))
            expansion = Expansion(self._opener, pattern, origin)
            matches = expansion.matches
            for folder, refused in expansion.refused.items():
                self._note_refusal(stop, pattern if folder.count("/") <= len(plain) else folder, refused, step)
            if not matches and not expansion.refused:
                # This raises for a folder that is absent or that cannot be read.
                self._opener.folder("/" + "/".join(plain), origin).names()
                if place.asked:
                    step.skipped.append(Skipped(pattern, "nothing matches", False))
        for match in matches:
            self.marker.set(match)
            if match not in self._stuck:
                root = match if self._is_folder(match, origin) else os.path.dirname(match)
                step.stops.append(_Stop(stop.place, root, match, stop.depth, origin))

    def _exists(self, path: str, origin: Origin) -> bool:
        try:
            self._opener.folder(os.path.dirname(path), origin).lstat(os.path.basename(path) or ".")
        except OSError:
            return False
        return True

    def _is_folder(self, path: str, origin: Origin) -> bool:
        try:
            return stat.S_ISDIR(self._opener.locate(path, origin).status.st_mode)
        except OSError:
            return False

    def _enter(self, stop: _Stop, step: Listing) -> None:
        """A folder, a link, or a file that was named."""
        path, place = stop.path, self._places[stop.place]
        located = self._opener.locate(path, stop.origin)
        real, is_folder = located.real, stat.S_ISDIR(located.status.st_mode)
        if path != stop.root and located.linked:
            searched = self._opener.folder(stop.root, stop.origin).real + "/"
            step.peculiar = not real.startswith(searched)
            why_not = None
            if is_folder and not _worth_following(path, real, searched):
                why_not = "not followed"
            elif not step.peculiar and stop.depth < place.depth and stat.S_ISREG(located.status.st_mode):
                # The file must land under its own name, not under that of `latest.log`.
                why_not = "which is searched itself"
            if why_not:
                if place.asked:
                    step.skipped.append(Skipped(path, f"a link to {real}, {why_not}", False))
                return
        if is_folder:
            self._list(stop, self._opener.folder(path, stop.origin), step)
        elif real not in self._visited:
            self._consider(stop, path, located, step)

    def _list(self, stop: _Stop, folder: Folder, step: Listing) -> None:
        path, place = stop.path, self._places[stop.place]
        # What was refused to a user's link may still be read where the operator named it.
        users = sorted(folder.users)
        visit = f"{users} {folder.real}"
        if visit in self._visited:
            step.peculiar = path != stop.root
            return
        if place.asked:
            step.visited.append(visit)
        if path == stop.root and not any(point.startswith(folder.real + "/") for point in self._mounts.points):
            identity = f"{self._mounts.identity(folder.status)} {place[1:]} {users}"
            (step.same if identity in self._known else step.whole)[path] = identity
            if step.same:
                return
        entries, below = folder.names(), path.rstrip("/")
        if any(entry.name == "records" for entry in entries) and self._exists(
            f"{below}/records/bundle.json", stop.origin
        ):
            step.skipped.append(Skipped(path, "an earlier bundle", False))
            return
        for entry in entries:
            if entry.is_link or entry.is_folder:
                self._descend(stop, entry, step)
            elif f"{folder.real}/{entry.name}" in self._visited:
                step.peculiar = True
            else:
                self._guarded(stop, f"{below}/{entry.name}", step, folder)

    def _descend(self, stop: _Stop, entry: Name, step: Listing) -> None:
        asked, path = self._places[stop.place].asked, os.path.join(stop.path, entry.name)
        reason = "an earlier bundle" if entry.name == "combined_traces" else self._kinds.why_not_folder(path)
        if not reason and stop.depth <= 0:
            reason = f"more than {MAX_DEPTH} folders deep"
        if not reason and (asked or not entry.name.startswith(".")):
            step.stops.append(stop._replace(path=path, depth=stop.depth - 1))
        elif reason and asked:
            step.skipped.append(Skipped(path, reason, stop.depth <= 0))

    def _consider(self, stop: _Stop, path: str, file: Located, step: Listing) -> None:
        place, status = self._places[stop.place], file.status
        kind: str | None = None
        reason = "not a regular file"
        samples: list[bytes] = []

        def read_head() -> bytes:
            samples.append(_head(file))
            return samples[0]

        if stat.S_ISREG(status.st_mode):
            kind, reason = self._kinds.classify(path, read_head, place.named_log)
        if kind:
            file.folder.check(file.name, status, file.named)
        if kind and file.linked:
            # A key stays a key under another name.
            harmless, why_not = self._kinds.classify(file.real, bytes, named_log=True)
            kind, reason = kind if harmless else None, f"a link to {file.real}: {why_not}"
        if kind:
            relative = path[len(stop.root) :].lstrip("/")
            identity = self._mounts.identity(status)
            facts = stop.root, relative, kind, status.st_size, status.st_mtime_ns, identity
            recorded_on = host_of_trace(samples[0]) if kind == "trace" else ""
            step.files.append(Found(*facts, stop.place, stop.origin, recorded_on))
            step.visited.append(file.real)
        elif place.asked:
            step.skipped.append(Skipped(path, reason or NOT_EVIDENCE, False))


def _worth_following(link: str, target: str, searched: str) -> bool:
    if (target + "/").startswith(searched) or searched.startswith(target.rstrip("/") + "/"):
        return False
    return bool(_PROMISING.search(os.path.basename(link)))


def _head(file: Located) -> bytes:
    descriptor = file.open()
    try:
        return read_sample(descriptor)
    finally:
        os.close(descriptor)
