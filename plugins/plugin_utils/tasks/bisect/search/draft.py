"""A round in the making. It keeps trials disjoint, of a size that the test accepts, and clear of known bad links."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import islice

from .history import TrialHistory, tally
from .model import TrialRound


def deal(nodes: Sequence[str], parts: int, unit: int = 1) -> list[Sequence[str]]:
    """Cuts `nodes` into even runs whose lengths are multiples of `unit`."""
    units = len(nodes) // unit
    return [nodes[part * units // parts * unit : (part + 1) * units // parts * unit] for part in range(parts)]


class Draft:
    def __init__(self, history: TrialHistory, width: int, seed: int) -> None:
        self.history = history
        self.slots = width
        self.trials: list[tuple[str, ...]] = []
        self.busy: set[str] = set()
        self.reserved: set[str] = set()  # Under suspicion, so not to be used as partners.
        self._purposes: dict[str, None] = {}
        self._random = random.Random(seed)

    def shuffled(self, nodes: Iterable[str]) -> list[str]:
        ordered = self.history.ordered(nodes)
        self._random.shuffle(ordered)
        return ordered

    def free(self) -> list[str]:
        return [node for node in self.history.pool if node not in self.busy and node not in self.reserved]

    def partners(self) -> Iterable[str]:
        return (node for node in self._ranked_partners if node not in self.busy and node not in self.reserved)

    def _partners_for(self, core: Collection[str]) -> Iterable[str]:
        """A partner that has already failed with these nodes proves less by doing so again."""
        shared = tally(group for group in self.history.failures if not group.isdisjoint(core))
        yield from (node for node in self.partners() if not shared[node])
        yield from sorted((node for node in self.partners() if shared[node]), key=shared.__getitem__)

    @cached_property
    def _ranked_partners(self) -> list[str]:
        """Nodes that have passed: the least doubtful first, then those that the confirmation would miss least."""
        history = self.history
        passed, untested_pairs = history.passed, history.pairs.untested_pairs(history.pool)
        proven = self.shuffled(node for node in history.pool if passed[node])
        return sorted(proven, key=lambda node: (history.failed[node], untested_pairs.get(node, 0)))

    def size_for(self, count: int) -> int:
        return max(self.history.smallest, self.history.rules.size_for(count))

    def add(self, core: Collection[str], purpose: str, partners: Iterable[str] | None = None) -> None:
        """Adds a trial of `core`, filled up with partners, if there is room for it."""
        if not self.slots or not self.busy.isdisjoint(core):
            return
        size = self.size_for(len(core))
        members = list(core)
        if len(members) < size:
            offered = self._partners_for(core) if partners is None else partners
            others = (node for node in offered if node not in core and node not in self.busy)
            members = list(islice(self.compatible(core, others), size))
        if len(members) == size:
            self.add_exactly(members, purpose)

    def add_exactly(self, members: Collection[str], purpose: str) -> None:
        if self.slots and not self.history.is_exhausted(frozenset(members)):
            self.slots -= 1
            self.busy.update(members)
            self.trials.append(tuple(self.history.ordered(members)))
            self._purposes[purpose] = None

    def add_from(self, nodes: Iterable[str], limit: int, purpose: str) -> bool:
        """Adds the largest trial of at most `limit` nodes that the first free ones of `nodes` can form."""
        members = list(islice(self.compatible(node for node in nodes if node not in self.busy), limit))
        size = self.history.rules.size_within(len(members))
        if size < self.history.smallest or not self.slots:
            return False
        self.add_exactly(members[:size], purpose)
        return True

    def compatible(self, *sources: Iterable[str]) -> Iterable[str]:
        """The nodes in order, without those that have a bad link to an earlier one."""
        barred: set[str] = set()
        for source in sources:
            for node in source:
                if node not in barred:
                    barred.update(*(link for link in self.history.links if node in link))
                    yield node

    def finish(self) -> TrialRound:
        return TrialRound(tuple(self.trials), "; ".join(self._purposes))
