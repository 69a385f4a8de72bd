"""What shows, whatever the hosts' clocks say, that dumps are not of one run."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median

from .calls import Call
from .dump import Dump
from .naming import torchft_group
from .track import Track

# Over this many seconds two clocks keep their distance, give or take the drift.
_STEADY_SECONDS, _DRIFT_SECONDS = 30.0, 0.05
# Ranks of one run keep one pace, within this share, between the first few and the last few of their recent calls.
_PACE_SHARE, _END_CALLS = 0.1, 3

_GroupKey = tuple[str, int, int]  # the name, the first member and the size: split groups share a name
_Pairs = list[tuple[Call, Call]]  # two ranks' calls of the same collectives


class GroupHistory:
    """What some dumps say of their job's groups."""

    def __init__(self, dumps: Iterable[Dump] = ()) -> None:
        self.inconsistent = False  # the dumps contradict one another
        self._sample_calls: dict[_GroupKey, list[Call]] = {}  # one member's timed calls
        self._members: dict[str, set[int]] = defaultdict(set)
        self._progress: dict[_GroupKey, tuple[int, int]] = {}  # the newest collective finished, and called, by any
        for dump in dumps:
            self.add(dump)

    def add(self, dump: Dump) -> None:
        self.inconsistent = self.inconsistent or self._contradicts(dump)
        for key, track in _groups(dump):
            if key not in self._sample_calls:
                self._members[key[0]].update(track.members)
            if not self._sample_calls.get(key):
                self._sample_calls[key] = _timed_calls(dump, track)
            if track.enqueued is not None:
                finished = track.pending[0].sequence - 1 if track.pending else track.enqueued
                known = self._progress.get(key, (0, 0))
                # Some versions count transfers among the collectives, which can only raise a number.
                self._progress[key] = (
                    max(known[0], 0 if track.uses_transfers else finished),
                    max(known[1], track.enqueued),
                )

    def admits(self, dumps: list[Dump]) -> bool:
        """Whether the dumps may be of the same job, stopped at the same point."""
        theirs = GroupHistory(dumps)._progress
        return not any(map(self._contradicts, dumps)) and all(
            finished <= self._progress[key][1] + 1 and self._progress[key][0] <= called + 1
            for key, (finished, called) in theirs.items()
            if key in self._progress
        )

    def has_other_pace(self, dumps: list[Dump]) -> bool:
        """A sign of another run, but no proof: a rank may have run ahead of its GPU."""
        compared = (
            _pair(self._sample_calls.get(key, []), _timed_calls(dump, track))
            for dump in dumps
            for key, track in _groups(dump)
        )
        apart = [_drift_apart(pairs) for pairs in compared if len(pairs) >= 2 * _END_CALLS]
        return 2 * sum(apart) > len(apart)

    def _contradicts(self, dump: Dump) -> bool:
        return any(
            not _could_have_met(_pair(self._sample_calls[key], _timed_calls(dump, track)))
            if key in self._sample_calls
            else not self._members[key[0]].isdisjoint(track.members)
            for key, track in _groups(dump)
        )


def _groups(dump: Dump) -> Iterator[tuple[_GroupKey, Track]]:
    """Of torchft's, only those across replicas: each replica's own are named alike."""
    for name in [name for name in dump.tracks if torchft_group(name)] or dump.tracks:
        members = dump.tracks[name].members
        yield (name, members[0] if members else -1, len(members)), dump.tracks[name]


def _timed_calls(dump: Dump, track: Track) -> list[Call]:
    if track.vague or any(other.uses_transfers for other in dump.tracks.values()):
        return []  # Some versions number a batch of transfers as a collective.
    recent = dump.last_created - _STEADY_SECONDS
    # NCCL finishes a call on no elements without meeting anyone.
    return [call for call in track.finished if call.needs_every_member and call.elements != 0 and call.created > recent]


def _pair(ours: list[Call], theirs: list[Call]) -> _Pairs:
    by_sequence = {call.sequence: call for call in ours}
    return [(by_sequence[call.sequence], call) for call in theirs if call.sequence in by_sequence]


def _could_have_met(pairs: _Pairs) -> bool:
    """Whether, at some distance between the two clocks, neither rank finished a call before the other made it."""
    least = max((their.created - our.completed for our, their in pairs if our.completed), default=-math.inf)
    most = min((their.completed - our.created for our, their in pairs if their.completed), default=math.inf)
    return least <= most + _DRIFT_SECONDS


def _drift_apart(pairs: _Pairs) -> bool:
    leads = [their.created - our.created for our, their in pairs]
    span = pairs[-1][0].created - pairs[0][0].created
    return abs(median(leads[-_END_CALLS:]) - median(leads[:_END_CALLS])) > max(_DRIFT_SECONDS, _PACE_SHARE * span)
