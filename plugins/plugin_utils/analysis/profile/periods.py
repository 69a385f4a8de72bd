"""Tells the ranks of the newest run from those whose only traces an earlier run left behind."""

from __future__ import annotations

from datetime import timedelta

from .model import SkippedTrace
from .ranks import Trace, TracedRank

# Ranks of one job record a step together. This much allows for their hosts' clocks.
MAX_GAP_US = 600e6
# A time before 2001 counts from a host's boot, or from an epoch that a cut file has lost.
_EARLIEST_DATE_US = 1e15


def split_by_period(ranks: list[TracedRank]) -> tuple[list[TracedRank], list[TracedRank], list[SkippedTrace]]:
    """The ranks that count, those of them that may be compared, and the traces of the rest."""
    periods = _periods([rank for rank in ranks if rank.source != "assumed" and _start(rank) > _EARLIEST_DATE_US])
    # One host that is apart from all others may only have a wrong clock.
    credible = [
        period
        for period in periods
        if len({rank.host or rank.number for rank in period}) > 1 or 2 * len(period) >= len(ranks)
    ]
    if len(periods) < 2 or not credible:
        return ranks, ranks, []
    current = credible[-1]
    began, first_step = _start(current[0]), min(map(_first_step, current))
    apart = [rank for period in periods if period is not current for rank in period]
    # A rank that died during the run ends earlier too, but at an earlier step.
    stale = [rank for rank in apart if _start(rank) < began and _last_step(rank) >= first_step]
    skipped = [
        trace.skip(
            f"from an earlier run: it ended {timedelta(seconds=(began - _end(rank)) // 1e6)} before other ranks', "
            "unless its host's clock is wrong"
        )
        for rank in stale
        for trace in rank.traces
    ]
    return _without(ranks, stale), _without(ranks, apart), skipped


def _periods(ranks: list[TracedRank]) -> list[list[TracedRank]]:
    periods: list[list[TracedRank]] = []
    end = float("-inf")
    for rank in sorted(ranks, key=_start):
        if _start(rank) > end + MAX_GAP_US:
            periods.append([])
        periods[-1].append(rank)
        end = max(end, _end(rank))
    return periods


def _without(ranks: list[TracedRank], others: list[TracedRank]) -> list[TracedRank]:
    numbers = {rank.number for rank in others}
    return [rank for rank in ranks if rank.number not in numbers]


def _epoch(trace: Trace) -> float:
    return trace.recording.epoch - 1e6 * (trace.file.clock_offset or 0)


def _start(rank: TracedRank) -> float:
    return min(_epoch(trace) + trace.recording.first for trace in rank.traces)


def _end(rank: TracedRank) -> float:
    return max(_epoch(trace) + trace.recording.last for trace in rank.traces)


def _first_step(rank: TracedRank) -> int:
    return min(int(trace.recording.steps["number"].min()) for trace in rank.traces)


def _last_step(rank: TracedRank) -> int:
    return max(int(trace.recording.steps["number"].max()) for trace in rank.traces)
