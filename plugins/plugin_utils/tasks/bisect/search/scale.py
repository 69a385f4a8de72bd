"""Failures that depend on how many nodes take part, not on which."""

from __future__ import annotations

from .draft import Draft
from .history import TrialHistory, tally
from .model import BisectResult, Group, Scale, Stop

# Each step of a finer bracket would cost a round of large failing trials.
PRECISION = 1 / 8


def blame_size(history: TrialHistory) -> list[Group]:
    """If a trial larger than any pass failed though all its pairs are good, explains and returns all that large."""
    large = [group for group in history.failures if len(group) > history.largest_pass]
    if all(history.pairs.untested_pairs(group) for group in large):
        return []
    history.explain(lambda group: len(group) > history.largest_pass)
    return large


def bracket(draft: Draft, failures: list[Group]) -> Stop | None:
    history, rules = draft.history, draft.history.rules
    passes, fails = history.largest_pass, len(failures[0])
    middle = rules.size_within((passes + fails) // 2)
    # Only a node that took part in most of the failures could be their cause instead.
    present = tally(failures)
    owed = {
        node: history.doubt(node) + (rules.passes_after_failures if 2 * present[node] > len(failures) else 1)
        for node in history.pool
    }
    order = draft.shuffled(history.pool)
    if middle > passes and fails - passes > fails * PRECISION:
        size, purpose = middle, "bracketing the size that fails"
        order.sort(key=present.__getitem__)
    elif sum(len(group) == fails for group in failures) < rules.failures_to_convict:
        size, purpose = fails, "repeating the size that fails"
        order.sort(key=present.__getitem__)
    elif max(owed.values()) > 0:
        size, purpose = passes, "clearing every node in smaller sets"
        order.sort(key=owed.__getitem__, reverse=True)
    else:
        reason = f"Trials of {fails} nodes or more fail whichever nodes they use, and trials of {passes} pass."
        return Stop(BisectResult.SCALE, reason, Scale(passes, fails))
    nodes = iter(order)
    while draft.add_from(nodes, size, purpose):
        pass
    return None
