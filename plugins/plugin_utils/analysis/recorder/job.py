"""One run's ranks and process groups, as far as its dumps reveal them."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from .calls import Call
from .dump import Dump
from .identity import RankDump
from .naming import torchft_group
from .run import DumpSet
from .track import Track

_NO_DESCRIPTION = ("", "undefined")
# A job stops at the first failure that it waits for, so no more than one step's calls can have failed.
_MAX_FAILED_CALLS = 200


@dataclass(eq=False)
class Group:
    name: str
    description: str = ""
    tracks: dict[int, Track] = field(default_factory=dict)  # by rank
    members: Sequence[int] = ()  # in the group's order; when not `declared`, only those seen in it
    declared: bool = False
    lacking: int = 0  # members that an undeclared group must have besides those seen
    siblings: list[Group] = field(default_factory=list, repr=False)  # the groups of its kind, itself included

    @property
    def is_described(self) -> bool:
        return self.description not in _NO_DESCRIPTION

    @property
    def label(self) -> str:
        return self.description if self.is_described else self.name

    @property
    def is_world(self) -> bool:
        return self.description == "default_pg" or (self.name == "0" and not self.is_described)

    @functools.cached_property
    def vague(self) -> bool:
        return any(track.vague for track in self.tracks.values())

    @functools.cached_property
    def numbered_alike(self) -> bool:
        """Whether a number means one call to all members. Some versions give a batch of transfers a collective's."""
        if self.vague or not any(track.uses_transfers for track in self.tracks.values()):
            return not self.vague
        finished = [track.finished[-1].sequence for track in self.tracks.values() if track.finished]
        return not finished or max(finished) - min(finished) <= 1


class RecordedJob:
    def __init__(self, run: DumpSet, logged_ranks: Collection[int]) -> None:
        self.dumps: dict[int, RankDump] = dict(sorted(run.ranks.items()))
        self.groups = _groups(self.dumps, run.quorum)
        self.sparse = run.quorum is not None
        self.groups_of: dict[int, list[Group]] = defaultdict(list)
        self.size_known = any(group.declared and (group.is_world or self.sparse) for group in self.groups)
        self.ranks = set(self.dumps).union(*(group.members for group in self.groups))
        _count_lacking(self.groups)
        if not self.sparse:  # A quorum's ranks are sparse, so a gap in them means nothing.
            self._infer_world(logged_ranks)
        for group in self.groups:
            for rank in group.members:
                self.groups_of[rank].append(group)
        self.missing = self.ranks - self.dumps.keys()
        self.replaced = run.replaced
        self.outdated: set[int] = set()  # ranks that went on after they had dumped
        self.failed: set[int] = set()  # ranks whose last call only looks finished
        for group in self.groups:
            self._check_finished_calls(group)

    def pending(self, rank: int) -> list[tuple[Group, Call]]:
        """The rank's unfinished calls, oldest first."""
        tracks = [(group, group.tracks[rank]) for group in self.groups_of[rank] if rank in group.tracks]
        calls = [(group, call) for group, track in tracks for call in track.pending]
        return sorted(calls, key=lambda item: item[1].position)

    def _infer_world(self, logged_ranks: Collection[int]) -> None:
        size = max(self.ranks) + 1
        if not self.size_known:
            unnamed = max((one.dump.unnamed_members for one in self.dumps.values()), key=len)
            listed = max(unnamed, default=-1) + 1
            self.size_known = len(unnamed) == listed >= size
            size = listed if self.size_known else max(size, listed, max(logged_ranks, default=-1) + 1)
            if not self.size_known and size == len(self.dumps):
                size += _ranks_beyond(self.groups, size)
        self.ranks = set(range(size))
        for group in self.groups:
            if not group.declared and (group.is_world or len(group.tracks) == len(self.dumps) > 1):
                group.members, group.declared, group.lacking = range(size), True, 0

    def _check_finished_calls(self, group: Group) -> None:
        """A call that needs every member cannot have finished if one never made it.

        Either that member's dump is too old to show the call, or the call failed: Gloo, and NCCL after an abort,
        mark failed calls as done.
        """
        if not group.numbered_alike:
            return
        progress = {rank: track.enqueued for rank, track in group.tracks.items() if track.enqueued is not None}
        if not progress:
            return
        slowest = min(progress, key=progress.__getitem__)
        proven = 0
        for rank, track in group.tracks.items():
            ahead = [call for call in track.finished if call.needs_every_member and call.sequence > progress[slowest]]
            if not ahead:
                continue
            dump, behind = self.dumps[rank].dump, self.dumps[slowest]
            was_last_call = ahead[0].position == dump.entries - 1
            still_there = behind.dump.final or behind.written >= ahead[0].created
            few = ahead[-1].sequence - progress[slowest] <= _MAX_FAILED_CALLS
            if still_there and few and (was_last_call or not dump.exact_state):
                kept = track.finished.index(ahead[0])
                track.pending[:0] = [call._replace(finished=False) for call in track.finished[kept:]]
                del track.finished[kept:]
                self.failed.add(rank)
            else:
                proven = max(proven, ahead[-1].sequence)
        self.outdated.update(rank for rank, enqueued in progress.items() if enqueued < proven)


def _groups(dumps: dict[int, RankDump], quorum: int | None) -> list[Group]:
    found: dict[tuple[str, int, int | None], Group] = {}
    split = _split_names(dumps.values())
    for rank, one in dumps.items():
        first = _replica_start(rank, one.dump)
        for name, track in one.dump.tracks.items():
            across = torchft_group(name)
            if across and across[0] != quorum:  # A build without the reset call keeps earlier quorums' groups.
                continue
            # Each torchft replica has a world of its own, with the same group names and ranks from 0.
            offset = first if first and name and not across and rank not in track.members else 0
            if not (across or first or track.local_id) and track.members and rank not in track.members:
                continue  # The dump lists a group of other ranks.
            part = track.members[0] if name in split and track.members else None
            group = found.setdefault((name, offset, part), Group(name))
            group.description = group.description or track.description
            group.tracks[rank] = track
            if track.members and not group.members:
                group.members = [member + offset for member in track.members] if offset else track.members
    for group in found.values():
        # A list that lacks a rank seen in the group counts ranks in some other way.
        group.declared = bool(group.members) and group.tracks.keys() <= set(group.members)
        if not group.declared:
            group.members = list(group.tracks)
    return list(found.values())


def _split_names(dumps: Iterable[RankDump]) -> set[str]:
    """split_group() gives one name to all the groups that it makes."""
    firsts: dict[str, set[int]] = defaultdict(set)
    for one in dumps:
        for name, track in one.dump.tracks.items():
            firsts[name].update(track.members[:1])
    return {name for name, found in firsts.items() if len(found) > 1 and not torchft_group(name)}


def _replica_start(rank: int, dump: Dump) -> int:
    return next((max(rank - group[1], 0) for name in dump.tracks if (group := torchft_group(name))), 0)


def _count_lacking(groups: Sequence[Group]) -> None:
    """Groups of one kind, such as tp, are taken to be of one size, and none to be of a single rank.

    The kind is the description or, without one, the order in which the ranks made their groups.
    """
    kinds = defaultdict(list)
    for group in groups:
        kinds[group.description if group.is_described else next(iter(group.tracks.values())).local_id].append(group)
    for siblings in kinds.values():
        size = max(2, *(len(group.members) for group in siblings))
        for group in siblings:
            group.siblings = siblings
            group.lacking = 0 if group.declared else size - len(group.members)


def _ranks_beyond(groups: Sequence[Group], size: int) -> int:
    """How many ranks must follow the last that dumped, for groups that divide the job to be of one size."""
    families = defaultdict(list)
    for group in groups:
        if group.is_described and not group.is_world:
            families[group.description].append(len(group.members))
    return max((max(sizes) * len(sizes) - size for sizes in families.values() if sum(sizes) == size), default=0)
