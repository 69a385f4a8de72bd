"""Joins the parts of one run that wrong clocks, or dumps with little history, put at different times."""

from __future__ import annotations

from dataclasses import replace
from statistics import median

from .agreement import GroupHistory
from .identity import RankDump
from .run import DumpSet

# Up to this far apart, parts that fit together are one run: a job does not start again and hang so soon.
CLOCK_SKEW = 120.0
# A clock that was set to local time is at most 14 hours wrong. Further apart, the older part is an earlier run's.
MAX_CLOCK_ERROR = 15 * 3600.0
_RUNS_TRIED = 8


class _Part:
    """A run, with what would take long to work out again each time that it grows."""

    def __init__(self, run: DumpSet) -> None:
        self.run = run
        self.start, self.end = run.start, run.end
        self.history, self.backend = GroupHistory(run.dumps), run.dumps[0].backend
        # A dump of unfinished calls begins only when its rank began to wait.
        self.reach = max([CLOCK_SKEW, *(dump.timeout for dump in run.dumps if dump.only_unfinished)])
        self.hosts = {one.file.host or one.dump.host for one in run.ranks.values()} - {None}
        offsets = [one.file.clock_offset for one in run.ranks.values() if one.file.clock_offset is not None]
        self.clock_offset = median(offsets) if offsets else None

    def is_near(self, other: _Part, ahead: float = 0) -> bool:
        return self.distance(other, ahead) <= max(self.reach, other.reach)

    def distance(self, other: _Part, ahead: float = 0) -> float:
        """The time between the two, if the other's clock is this far ahead."""
        return max(other.start - ahead - self.end, self.start - other.end + ahead)

    def admits(self, other: _Part) -> bool:
        fits = self.backend == other.backend and self.run.ranks.keys().isdisjoint(other.run.ranks)
        return fits and self.history.admits(other.run.dumps)

    def take_in(self, other: _Part, ahead: float = 0) -> None:
        for one in other.run.ranks.values():
            self.run.add(_set_back(one, ahead) if ahead else one)
            self.history.add(one.dump)
        self.run.disputed |= other.run.disputed
        self.run.replaced |= other.run.replaced
        self.start, self.end = min(self.start, other.start - ahead), max(self.end, other.end - ahead)
        self.reach = max(self.reach, other.reach)
        self.hosts |= other.hosts


def join_parts(periods: list[list[DumpSet]]) -> list[DumpSet]:
    """`periods` holds the jobs of each stretch of time, oldest first."""
    if len(periods) == 1:
        return periods[0]
    parts: list[_Part] = []
    for jobs in periods:
        new = [_Part(job) for job in jobs]
        if parts and len(new) == 1 and parts[-1].is_near(new[0]):
            # The larger takes in the smaller, which keeps this linear.
            small, large = sorted((parts[-1], new[0]), key=lambda part: len(part.run.ranks))
            if large.admits(small):
                large.take_in(small)
                parts[-1] = large
                continue
        parts += new
    kept: list[_Part] = []
    for part in sorted(parts, key=lambda part: (len(part.run.ranks), part.end), reverse=True):
        if not any(_join_across_clocks(large, part) for large in kept[:_RUNS_TRIED]):
            kept.append(part)
    return [part.run for part in sorted(kept, key=lambda part: part.end)]


def _join_across_clocks(large: _Part, small: _Part) -> bool:
    measured = small.clock_offset is not None and large.clock_offset is not None
    if measured:
        in_reach = large.is_near(small, (small.clock_offset or 0) - (large.clock_offset or 0))
    else:
        in_reach = large.distance(small) <= MAX_CLOCK_ERROR and not large.history.has_other_pace(small.run.dumps)
    # A host has one clock, and jobs that were told apart at one time stay apart.
    if not in_reach or large.is_near(small) or large.hosts & small.hosts or not large.admits(small):
        return False
    ahead = small.end - large.end
    large.run.clock_errors.update(dict.fromkeys(small.run.ranks, ahead))
    large.run.doubtful |= not measured
    large.take_in(small, ahead)
    return True


def _set_back(one: RankDump, seconds: float) -> RankDump:
    one.dump.set_back(seconds)
    # The time of a shared or loose file may come from another clock.
    if one.file.host or seconds < 0:
        one.file = replace(one.file, modified=one.file.modified - seconds)
    return one
