"""The first rounds: try every node, and find a set that passes or show that none does."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, zip_longest

from .draft import Draft, deal
from .history import FAILURE_WEIGHT, TrialHistory
from .model import BisectResult, Group, Scale, Stop

# Before the test is blamed, no choice of this many bad nodes may account for its failures.
FEW_NODES = 3
# With a cap on simultaneous trials, this many failures stand for the whole cluster.
SAMPLE = 6


def survey(draft: Draft) -> None:
    """Tries the nodes that have no result yet, in as many trials as may run at once."""
    history = draft.history
    for node in history.pool:
        if history.errors[node] > 1 and node not in history.tried:
            draft.add([node], "trying every node")  # With good partners, so that only the cause is given up.
    untried = [node for node in history.pool if node not in history.tried and node not in draft.busy]
    if history.tried:
        untried = draft.shuffled(untried)
    parts = min(len(untried) // history.smallest, max(draft.slots, 1 if history.tried else 2))
    if parts:
        for group in deal(_across_switches(untried, history), parts, history.rules.multiple_of):
            draft.add(group, "trying every node")


def _across_switches(nodes: list[str], history: TrialHistory) -> list[str]:
    """Makes neighbours of nodes on different switches, so that the first round uses every uplink."""
    labels = history.rules.switches
    if not labels:
        return nodes
    second, first = deal(sorted(nodes, key=lambda node: labels.get(node, "")), 2)
    return [node for node in chain.from_iterable(zip_longest(first, second)) if node is not None]


def find_a_pass(draft: Draft) -> Stop | None:
    """For when every trial that used the network has failed."""
    history = draft.history
    if len(history.pool) > 1 and history.rules.size_for(1) == 1:
        failed_alone = {node for group in history.failures if len(group) == 1 for node in group}
        if history.passed_alone:
            chosen = history.ordered(failed_alone - history.passed_alone.keys())
        elif len(failed_alone) < min(len(history.pool), SAMPLE):
            chosen = draft.shuffled(set(history.pool) - failed_alone)
        else:
            return Stop(BisectResult.BROKEN_TEST, "The test failed in every trial, even on single nodes.")
        for node in chosen:
            draft.add_exactly([node], "trying nodes alone")
        if chosen:
            return None
    if len(history.pool) == history.smallest:
        return repeat_the_only_trial(draft)
    return _regroup(draft)


def repeat_the_only_trial(draft: Draft) -> Stop | None:
    """For when the test needs every node that is left, so that there is nothing to compare."""
    history = draft.history
    together = sum(len(group) == len(history.pool) for group in history.failures)
    passes = min(history.passed[node] for node in history.pool)
    if FAILURE_WEIGHT * together - passes >= FAILURE_WEIGHT * history.rules.failures_to_convict:
        return Stop(BisectResult.INCONCLUSIVE, "There are too few nodes to tell a bad node from a bad link or test.")
    draft.add(history.pool, "repeating the only possible trial")
    return None


def _regroup(draft: Draft) -> Stop | None:
    history = draft.history
    size, count = history.smallest, len(history.pool)
    failures = [group for group in history.failures if len(group) == size]
    culprits = _hitting_set(failures, min(FEW_NODES, count - size), history)
    if culprits is None and len(failures) >= min(2 * (count // size), max(2 * SAMPLE, 2 * draft.slots)):
        if history.passed_alone:
            return Stop(BisectResult.SCALE, "Nodes pass alone, and every trial of two or more fails.", Scale(1, size))
        return Stop(BisectResult.BROKEN_TEST, "The test failed in every trial, whichever nodes ran it.")
    # The survey crossed the switches, so these trials stay within them.
    nodes = draft.shuffled(set(history.pool).difference(culprits or ()))
    nodes.sort(key=lambda node: history.rules.switches.get(node, ""))
    groups = {group[0]: group for group in deal(nodes[: len(nodes) // size * size], len(nodes) // size)}
    for first in draft.shuffled(groups):
        draft.add(groups[first], "looking for a set that passes")
    draft.add_from(draft.shuffled(draft.free()), size, "looking for a set that passes")
    return None


def _hitting_set(groups: Sequence[Group], limit: int, history: TrialHistory) -> list[str] | None:
    """At most `limit` nodes of which every group holds one, if there are such."""
    if not groups:
        return []
    if limit <= 1:
        return history.ordered(frozenset.intersection(*groups))[:limit] or None
    for node in sorted(history.ordered(groups[0]), key=history.doubt, reverse=True):
        others = _hitting_set([group for group in groups if node not in group], limit - 1, history)
        if others is not None:
            return [node, *others]
    return None
