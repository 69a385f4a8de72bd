"""Which pairs of nodes have passed a trial together. Bit masks keep this cheap for thousands of nodes."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from .model import Group


class Pairs:
    def __init__(self, nodes: Sequence[str], passes: Iterable[Group]) -> None:
        self._nodes = nodes
        self._bit = {node: 1 << index for index, node in enumerate(nodes)}
        self._met = dict(self._bit)
        for group in passes:
            self.settle(group)

    def settle(self, group: Group) -> None:
        """Records that nothing more is to be learned about the pairs in `group`."""
        mask = self._mask(group)
        for node in group:
            self._met[node] |= mask

    def untested_pairs(self, group: Collection[str]) -> dict[str, int]:
        """For each member that has any, how many of the others it has never passed with."""
        mask = self._mask(group)
        return {node: count for node in group if (count := (mask & ~self._met[node]).bit_count())}

    def untested_partners(self, node: str, group: Iterable[str]) -> list[str]:
        return self._names(self._mask(group) & ~self._met[node])

    def clusters(self, group: Group) -> list[Group]:
        """Splits `group` as finely as is possible without parting an untested pair. Leaves out members in none."""
        left = self._mask(self.untested_pairs(group))
        clusters = []
        while left:
            cluster = reached = left & -left
            while reached:
                left &= ~reached
                neighbours = 0
                for node in self._names(reached):
                    neighbours |= left & ~self._met[node]
                cluster |= neighbours
                reached = neighbours
            clusters.append(frozenset(self._names(cluster)))
        return clusters

    def _mask(self, group: Iterable[str]) -> int:
        return sum(map(self._bit.__getitem__, group))

    def _names(self, mask: int) -> list[str]:
        names = []
        while mask:
            lowest = mask & -mask
            names.append(self._nodes[lowest.bit_length() - 1])
            mask ^= lowest
        return names
