"""Planted faults, and a loop that runs the search against them. The benchmark uses these too."""

import random
from dataclasses import dataclass, field

from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.bisect.search import (
    Answer,
    SearchRules,
    Status,
    Trial,
    next_step,
)

DEFAULTS = SearchRules()


def names(count):
    return [f"n{index:03}" for index in range(count)]


@dataclass
class Cluster:
    nodes: list
    dead: frozenset = frozenset()
    bad_nics: frozenset = frozenset()
    flaky: frozenset = frozenset()
    links: tuple = ()
    fails_from: int | None = None
    noise: float = 0.0
    failure: Status = Status.FAIL
    chance: random.Random = field(default_factory=lambda: random.Random(0))

    def run(self, group):
        """The status and the figure of one trial."""
        members = frozenset(group)
        failed = (
            members & self.dead
            or (len(members) > 1 and members & self.bad_nics)
            or any(members.issuperset(link) for link in self.links)
            or (self.fails_from and len(members) >= self.fails_from)
            or any(self.chance.random() < 0.6 for _ in members & self.flaky)
            or self.chance.random() < self.noise
        )
        return (self.failure if failed else Status.PASS), None

    @property
    def bad(self):
        return self.dead | self.bad_nics | self.flaky

    @property
    def outcome(self):
        if self.fails_from == 1:
            return "broken_test"
        return "nodes" if self.bad else "link" if self.links else "scale" if self.fails_from else "healthy"

    def is_explained_by(self, answer):
        brackets = answer.outcome != "scale" or answer.scale.passes < (self.fails_from or 0) <= answer.scale.fails
        found = (answer.outcome, set(answer.suspects), set(map(frozenset, answer.links)))
        return brackets and found == (self.outcome, self.bad, set(map(frozenset, self.links)))


# Each takes the nodes in a random order, and a source of chance.
MODELS = {
    "none": lambda n, _: {},
    "one node": lambda n, _: {"dead": frozenset(n[:1])},
    "three nodes": lambda n, _: {"dead": frozenset(n[:3])},
    "one NIC": lambda n, _: {"bad_nics": frozenset(n[:1])},
    "three NICs": lambda n, _: {"bad_nics": frozenset(n[:3])},
    "60% node": lambda n, _: {"flaky": frozenset(n[:1])},
    "link": lambda n, _: {"links": (n[:2],)},
    "node and link": lambda n, _: {"dead": frozenset(n[:1]), "links": (n[1:3],)},
    "scale": lambda n, chance: {"fails_from": chance.randint(2, len(n))},
    "broken test": lambda n, _: {"fails_from": 1},
}


def plant(model, count, seed, **more):
    chance = random.Random(f"{model} {count} {seed}")
    nodes = names(count)
    return Cluster(nodes, chance=chance, **MODELS[model](chance.sample(nodes, count), chance), **more)


@dataclass
class Run:
    answer: Answer
    trials: list

    @property
    def rounds(self):
        return self.trials[-1].round if self.trials else 0


def search(cluster, rules=DEFAULTS, lost_after=None):
    """Runs to the answer, checking every round. `lost_after` maps a node to the last round that it lives through."""
    trials, done = [], 0
    while True:
        lost = {node for node, last in (lost_after or {}).items() if last <= done}
        step = next_step(cluster.nodes, trials, rules, lost)
        if isinstance(step, Answer):
            return Run(step, trials)
        done += 1
        used = [node for group in step.trials for node in group]
        assert used and len(used) == len(set(used)) and lost.isdisjoint(used)
        assert len(step.trials) <= (rules.max_concurrent or len(used))
        assert all(len(group) >= rules.min_nodes and len(group) % rules.multiple_of == 0 for group in step.trials)
        trials += [Trial(done, group, *cluster.run(group)) for group in step.trials]
