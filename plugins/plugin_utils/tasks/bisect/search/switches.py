"""Faults of a labelled switch or rack: its nodes fail with all others, or fail with one another."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from .draft import Draft
from .history import TrialHistory, tally
from .model import Group

# A switch is blamed once each of its nodes has failed this often, so there are at least twice as many failures.
FAILURES_A_NODE = 2


@dataclass(frozen=True)
class Theory:
    label: str
    members: Group
    is_uplink: bool  # Traffic that leaves the switch fails; otherwise traffic between its members does.

    def predicts_failure(self, group: Group) -> bool:
        inside = len(self.members & group)
        return 0 < inside < len(group) if self.is_uplink else inside > 1


def open_theories(history: TrialHistory, unavailable: frozenset[str]) -> list[Theory]:
    """The theories that account for a failure and that no pass refutes."""
    pool = [node for node in history.pool if node not in unavailable]
    members = defaultdict(set)
    for node in pool:
        if node in history.rules.switches:
            members[history.rules.switches[node]].add(node)
    theories = []
    for label, nodes in members.items():
        outside = len(pool) - len(nodes)
        if len(nodes) > 1 and outside >= history.smallest - 1:
            theories.append(Theory(label, frozenset(nodes), is_uplink=True))
        # Between just two nodes it is a link, and a node that never passed is the likelier cause by itself.
        if len(nodes) > 2 and outside >= max(1, history.smallest - 2) and all(history.passed[n] for n in nodes):
            theories.append(Theory(label, frozenset(nodes), is_uplink=False))
    return [
        theory
        for theory in theories
        if any(map(theory.predicts_failure, history.failures)) and not any(map(theory.predicts_failure, history.passes))
    ]


def convict_switches(history: TrialHistory, theories: list[Theory]) -> dict[str, tuple[str, ...]]:
    """Sets aside the nodes of each switch that is shown to be bad, and returns them by label."""
    if history.largest_pass < history.smallest:
        return {}
    proven = [theory for theory in theories if not _unproven(history, theory, theories)]
    if not _bystanders(history, theories) and any(theory.is_uplink for theory in proven):
        # No two switches can talk, so only trials within each can tell them apart.
        uplinks = [theory for theory in theories if theory.is_uplink]
        if any(theory not in proven or _needs_inside_trial(history, theory) for theory in uplinks):
            return {}
        dead = [theory for theory in uplinks if any(group <= theory.members for group in history.failures)]
        proven = [theory for theory in dead if not any(history.passed[node] for node in theory.members)] or uplinks
    history.set_aside(node for theory in proven for node in theory.members)
    return {theory.label: tuple(history.ordered(theory.members)) for theory in proven}


def probe(draft: Draft, theories: list[Theory]) -> None:
    """Adds the trials that would prove or refute each theory, starting with one for each."""
    history = draft.history
    bystanders = _bystanders(history, theories)
    queue = [
        (turn, theory, node)
        for theory in theories
        for turn, node in enumerate(draft.shuffled(_unproven(history, theory, theories)))
    ]
    proven = [node for node in draft.partners() if node in bystanders]
    partners = proven if len(proven) >= history.smallest - 1 else draft.shuffled(bystanders or history.pool)
    for _, theory, node in sorted(queue, key=lambda entry: entry[0]):
        core = [node]
        if not theory.is_uplink:
            mates = draft.shuffled(theory.members - draft.busy - {node})
            if not mates:
                continue
            core.append(min(mates, key=history.failed.__getitem__))
        draft.add(core, "testing a switch", (other for other in partners if other not in theory.members))
    if not bystanders:
        for theory in theories:
            if theory.is_uplink and _needs_inside_trial(history, theory):
                draft.add_from(draft.shuffled(theory.members), history.smallest, "testing a switch")


def _bystanders(history: TrialHistory, theories: list[Theory]) -> frozenset[str]:
    """Nodes whose own uplink is not in doubt."""
    return frozenset(history.pool).difference(*(theory.members for theory in theories if theory.is_uplink))


def _unproven(history: TrialHistory, theory: Theory, theories: list[Theory]) -> list[str]:
    """The members that have not yet failed often enough in trials where no other node is in doubt."""
    bystanders = _bystanders(history, theories)
    failures = tally(
        group
        for group in history.failures
        if history.is_small(group)
        and len(group) > 1
        and len(group & theory.members) == (1 if theory.is_uplink else 2)
        and (not bystanders or all(node in bystanders and history.passed[node] for node in group - theory.members))
    )
    return [node for node in theory.members if failures[node] < FAILURES_A_NODE]


def _needs_inside_trial(history: TrialHistory, theory: Theory) -> bool:
    tried = any(len(group) > 1 and group <= theory.members for group in history.passes + history.failures)
    return len(theory.members) >= history.smallest and not tried
