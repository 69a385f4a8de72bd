"""Which host a rank ran on. A rank without a dump gets one only where nothing else would fit."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from ...model.hosts import HostNames
from .job import RecordedJob

_MAX_RANKS_PER_HOST = 128
_USUAL_RANKS_PER_HOST = 8


class RankHosts:
    def __init__(
        self, job: RecordedJob, logged: Mapping[int, str], silent: Collection[str], order: Sequence[str]
    ) -> None:
        self.silent = set(silent)
        self._known = {rank: one.file.host for rank, one in job.dumps.items() if one.file.host}
        self._share_a_folder = not self._known
        self._answered = {*order, *self._known.values(), *logged.values()} - self.silent
        # Logs that disagree with the dumps tell of another run.
        if all(logged.get(rank, host) == host for rank, host in self._known.items()):
            self._known = {**{rank: host for rank, host in logged.items() if rank in job.ranks}, **self._known}
        names = HostNames({*self._answered, *self.silent})
        for rank, one in job.dumps.items():
            if one.dump.host and rank not in self._known:
                self._known[rank] = names.find(one.dump.host) or one.dump.host
        self.unused = set(order) - set(self._known.values())
        unplaced = job.ranks - self._known.keys()
        self._block_sizes: Collection[int] = ()
        if not job.sparse and unplaced and self._known:
            layouts = _layouts(self._known, len(job.ranks), order)
            self._block_sizes = layouts.keys()
            for rank in unplaced:
                hosts = {blocks.get(rank // per_host) for per_host, blocks in layouts.items()}
                if len(hosts) == 1 and (host := hosts.pop()):
                    self._known[rank] = host
        elif not job.sparse and len(job.ranks) >= 2 * _USUAL_RANKS_PER_HOST:
            self._block_sizes = [_USUAL_RANKS_PER_HOST]

    def of(self, rank: int) -> str | None:
        return self._known.get(rank)

    def all_of(self, ranks: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(self._known[rank] for rank in ranks if rank in self._known))

    def answered(self, rank: int) -> bool:
        """Whether the place for the rank's dump was searched."""
        return self.of(rank) in self._answered or (self._share_a_folder and not self.silent)

    def count(self, ranks: Collection[int]) -> int:
        """How many hosts the ranks are on at most. Ranks that fill one block are on one, though it has no name."""
        if len(ranks) in self._block_sizes and len({rank // len(ranks) for rank in ranks}) == 1:
            return max(len(self.all_of(ranks)), 1)
        return len({self.of(rank) or rank for rank in ranks})


def _layouts(known: Mapping[int, str], size: int, order: Sequence[str]) -> dict[int, dict[int, str]]:
    """For each number of ranks a host that fits the known ranks, the host of each block where that follows."""
    layouts = {}
    for per_host in range(1, min(size, _MAX_RANKS_PER_HOST) + 1):
        if size % per_host == 0 and (blocks := _blocks(known, per_host)):
            layouts[per_host] = _fill(blocks, size // per_host, order)
    # A list of hosts that one layout uses up rules out the others.
    return {per_host: blocks for per_host, blocks in layouts.items() if size // per_host == len(order)} or layouts


def _blocks(known: Mapping[int, str], per_host: int) -> dict[int, str] | None:
    blocks: dict[int, str] = {}
    if any(blocks.setdefault(rank // per_host, host) != host for rank, host in known.items()):
        return None
    return blocks if len(set(blocks.values())) == len(blocks) else None


def _fill(blocks: dict[int, str], count: int, order: Sequence[str]) -> dict[int, str]:
    if len(order) != count:
        return blocks  # A spare may have stood in for any host.
    if all(order[block] == host for block, host in blocks.items()):
        return dict(enumerate(order))
    unused = set(order) - set(blocks.values())
    if len(unused) == 1 and len(blocks) == count - 1:
        return {block: blocks.get(block) or next(iter(unused)) for block in range(count)}
    return blocks
