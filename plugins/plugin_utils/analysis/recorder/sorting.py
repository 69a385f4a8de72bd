"""Sorts dumps into runs, so that sequence numbers are compared only where they count the same calls."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from .clocks import CLOCK_SKEW, join_parts
from .dump import Dump
from .identity import RankDump, with_ranks
from .model import DumpFile, SkippedDump
from .naming import attempt_of, original_name, quorum_of, torchft_group
from .run import DumpSet

# Dumps whose calls overlap in time, give or take this much, are of one run: no job restarts as fast.
_OVERLAP_SLACK = 1.0


def split_into_runs(loaded: Sequence[tuple[DumpFile, Dump]], skipped: list[SkippedDump]) -> list[DumpSet]:
    """The runs, oldest first. Adds the dumps that belong to none to `skipped`."""
    versions = defaultdict(list)
    for one in with_ranks(loaded, skipped):
        versions[one.file.host, original_name(one.file.name), one.rank].append(one)
    series = defaultdict(list)
    for copies in versions.values():
        one = max(copies, key=lambda one: one.recency)
        series[_quorum(one), attempt_of(one.file.name)].append(one)
    runs = [run for (quorum, attempt), dumps in series.items() for run in _runs(quorum, attempt, dumps, skipped)]
    runs.sort(key=lambda run: run.end)
    _reorder(runs, lambda run: run.quorum)
    _reorder(runs, lambda run: run.attempt)
    return runs


def _quorum(one: RankDump) -> int | None:
    """The folder's quorum, or a later one that its groups name: PyTorch can go on writing to the first folder."""
    named = [group[0] for name in one.dump.tracks if (group := torchft_group(name))]
    folder = quorum_of(one.file.name)
    return max(named if folder is None else [folder, *named], default=None)


def _reorder(runs: list[DumpSet], number: Callable[[DumpSet], int | None]) -> None:
    """Puts the numbered runs in numeric order, among the places that they hold."""
    places = [place for place, run in enumerate(runs) if number(run) is not None]
    for place, run in zip(places, sorted((runs[place] for place in places), key=lambda r: number(r) or 0), strict=True):
        runs[place] = run


def _runs(quorum: int | None, attempt: int | None, dumps: list[RankDump], skipped: list[SkippedDump]) -> list[DumpSet]:
    periods = _periods([one for one in dumps if one.dump.entries])
    runs = join_parts([_jobs_by_size(period, quorum, attempt) for period in periods])
    _note_replaced(runs)
    empty = [one for one in dumps if not one.dump.entries]
    if not runs:
        return _jobs(empty, quorum, attempt)
    # A dump without entries has only the time it was written: it joins the newest run that had begun by then.
    starts = [(run.start, run) for run in reversed(runs)]
    for one in empty:
        run = next((run for start, run in starts if start - CLOCK_SKEW <= one.written), None)
        if run is None:
            skipped.append(SkippedDump(one.file.name, one.file.host, "it has no entries and is older than every run"))
        else:
            run.ranks.setdefault(one.rank, one)
    return runs


def _note_replaced(runs: list[DumpSet]) -> None:
    later: dict[str, set[int]] = defaultdict(set)
    for run in reversed(runs):
        prefixes = {rank: one.prefix for rank, one in run.ranks.items()}
        run.replaced.update(*(later[prefix] for prefix in set(prefixes.values())))
        for rank, prefix in prefixes.items():
            later[prefix].add(rank)


def _periods(dumps: list[RankDump]) -> list[list[RankDump]]:
    periods: list[list[RankDump]] = []
    end = float("-inf")
    for one in sorted(dumps, key=lambda one: one.dump.first_created):
        if one.dump.first_created > end + _OVERLAP_SLACK:
            periods.append([])
        periods[-1].append(one)
        end = max(end, one.dump.last_created)
    return periods


def _jobs_by_size(dumps: list[RankDump], quorum: int | None, attempt: int | None) -> list[DumpSet]:
    """Dumps that differ on the size of the world are of different jobs, though one wrote over the other's files."""
    sizes = defaultdict(list)
    for one in dumps:
        world = one.dump.tracks.get("0")
        sizes[len(world.members) if world and one.rank in world.members else 0].append(one)
    if quorum is not None or 0 in sizes or len(sizes) == 1:
        return _jobs(dumps, quorum, attempt)
    jobs = [job for size in sorted(sizes) for job in _jobs(sizes[size], quorum, attempt)]
    holders = defaultdict(set)
    for one in dumps:
        holders[one.prefix].add(one.rank)
    for job in jobs:
        job.replaced.update(*(holders[prefix] for prefix in {one.prefix for one in job.ranks.values()}))
        job.replaced -= job.ranks.keys()
    return jobs


def _jobs(dumps: list[RankDump], quorum: int | None, attempt: int | None) -> list[DumpSet]:
    """Prefixes with the same ranks at the same time hold different jobs; prefixes with different ranks hold one."""
    prefixes: dict[str, DumpSet] = defaultdict(lambda: DumpSet(quorum, attempt))
    for one in dumps:
        prefixes[one.prefix].add(one)
    jobs: list[DumpSet] = []
    by_pattern: dict[str, DumpSet] = {}
    for name, series in sorted(prefixes.items()):
        # The likeliest job is that of a prefix named alike but for its numbers, then that of the nearest name.
        pattern = re.sub(r"\d+", "#", name)
        likeliest = [by_pattern[pattern]] if pattern in by_pattern else []
        job = next((job for job in (*likeliest, *reversed(jobs)) if not _ran_same_rank(job, series)), None)
        by_pattern[pattern] = job or series
        if job is None:
            jobs.append(series)
            continue
        job.disputed |= series.disputed
        for one in series.ranks.values():
            job.add(one)
    return jobs


def _ran_same_rank(job: DumpSet, series: DumpSet) -> bool:
    return any(
        rank in job.ranks and job.ranks[rank].dump.first_created != one.dump.first_created
        for rank, one in series.ranks.items()
    )
