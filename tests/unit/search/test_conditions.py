"""Slow nodes, switches, lost nodes, errors and budgets."""

from collections import Counter
from dataclasses import dataclass

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.bisect.search import (
    SearchRules,
    Status,
    Trial,
    next_step,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from .simulation import MODELS, Cluster, names, plant, search
from .test_planted_faults import quick, seeds


@dataclass
class Measured(Cluster):
    """Every trial passes; a bad node changes the figure by `factor`."""

    factor: float = 0.5

    def run(self, group):
        slowed = len(group) > 1 and self.bad_nics.intersection(group)
        return Status.PASS, 100 * self.chance.uniform(0.95, 1.05) * (self.factor if slowed else 1)


@dataclass
class Switched(Cluster):
    behind: frozenset = frozenset()
    fault: str = "dead"

    def run(self, group):
        inside = len(self.behind.intersection(group))
        failed = {"dead": inside and len(group) > 1, "uplink": 0 < inside < len(group), "inside": inside > 1}
        return (Status.FAIL, None) if failed[self.fault] else super().run(group)


def racks(nodes, size):
    return {node: f"rack{index // size}" for index, node in enumerate(nodes)}


@pytest.mark.parametrize(
    ("factor", "rules"),
    [
        (0.5, SearchRules()),
        (0.5, SearchRules(max_concurrent=2)),
        (0.8, SearchRules(figure_limit=90)),
        (2, SearchRules(lower_is_better=True)),
        (1.2, SearchRules(lower_is_better=True, figure_limit=110)),
    ],
)
@quick
@given(count=st.integers(4, 65), position=seeds)
def test_slow_node(factor, rules, count, position):
    cluster = Measured(names(count), bad_nics=frozenset([names(count)[position % count]]), factor=factor)
    assert cluster.is_explained_by(search(cluster, rules).answer)


def test_ordinary_spread_is_not_slow():
    assert search(Measured(names(33), bad_nics=frozenset(["n004"]), factor=0.9)).answer.outcome == "healthy"


@pytest.mark.parametrize("fault", ["dead", "uplink", "inside"])
@quick
@given(
    size=st.integers(3, 8),
    count=st.integers(3, 6),
    which=seeds,
    more=st.sampled_from([{}, {}, {"max_concurrent": 2}, {"multiple_of": 2}, {"min_nodes": 3}]),
)
def test_a_bad_switch_is_named_instead_of_its_nodes(fault, size, count, which, more):
    nodes = names(size * count)
    labels = racks(nodes, size)
    behind = tuple(node for node in nodes if labels[node] == f"rack{which % count}")
    answer = search(Switched(nodes, behind=frozenset(behind), fault=fault), SearchRules(switches=labels, **more)).answer
    assert (answer.outcome, answer.suspects, answer.links) == ("link", (), ())
    assert answer.switches == {f"rack{which % count}": behind}


@pytest.mark.parametrize(
    ("fault", "named"), [("dead", ["rack1"]), ("inside", ["rack1"]), ("uplink", ["rack0", "rack1"])]
)
def test_two_switches(fault, named):
    nodes = names(16)
    answer = search(
        Switched(nodes, behind=frozenset(nodes[8:]), fault=fault), SearchRules(switches=racks(nodes, 8))
    ).answer
    assert (sorted(answer.switches), answer.suspects) == (named, ())


def test_a_bad_switch_and_a_bad_node_elsewhere():
    nodes = names(32)
    cluster = Switched(nodes, behind=frozenset(nodes[8:16]), bad_nics=frozenset(["n020"]))
    answer = search(cluster, SearchRules(switches=racks(nodes, 8))).answer
    assert (answer.outcome, answer.suspects, list(answer.switches)) == ("nodes", ("n020",), ["rack1"])


@pytest.mark.parametrize("model", [model for model in MODELS if model != "60% node"])
@quick
@given(size=st.integers(4, 16), count=st.integers(8, 40), seed=seeds)
def test_labels_change_no_other_answer(model, size, count, seed):
    cluster = plant(model, count - count % size or size, seed)
    if len(cluster.nodes) > 4:
        answer = search(cluster, SearchRules(switches=racks(cluster.nodes, size), confirm_every_pair=True)).answer
        assert cluster.is_explained_by(answer) and not answer.switches


def test_labels_cost_no_round():
    for seed in range(20):
        cluster = plant("one NIC", 64, seed)
        assert search(cluster, SearchRules(switches=racks(cluster.nodes, 8))).rounds == 3


@quick
@given(count=st.integers(6, 40), seed=seeds, lost=seeds, last_round=st.integers(0, 2))
def test_a_lost_node_is_neither_cleared_nor_blamed(count, seed, lost, last_round):
    cluster = plant("one NIC", count, seed)
    gone = cluster.nodes[lost % count]
    answer = search(cluster, lost_after={gone: last_round}).answer
    assert set(answer.suspects) == cluster.bad - {gone}
    assert answer.outcome == ("inconclusive" if gone in cluster.bad else "nodes")
    assert answer.unavailable == answer.unresolved == (gone,)


def test_a_suspect_whose_other_partner_is_lost_gets_a_new_one():
    cluster = Cluster(names(4), dead=frozenset(["n000"]))
    run = search(cluster, SearchRules(max_concurrent=1), lost_after={"n002": 3})
    assert run.answer.suspects == ("n000",) and run.rounds < 15


@settings(max_examples=300)
@given(
    model=st.sampled_from(["one node", "three nodes", "three NICs", "node and link"]),
    count=st.integers(4, 7),
    seed=seeds,
    rules=st.sampled_from(
        [SearchRules(), SearchRules(max_concurrent=1), SearchRules(min_nodes=3), SearchRules(multiple_of=2)]
    ),
    lost=st.dictionaries(st.sampled_from(names(4)), st.integers(1, 4), max_size=2),
)
def test_a_trial_that_always_fails_is_not_repeated_for_ever(model, count, seed, rules, lost):
    run = search(plant(model, count, seed), rules, lost)
    failures = Counter(trial.nodes for trial in run.trials if trial.status is Status.FAIL)
    assert max(failures.values()) <= rules.failures_to_convict + 1
    assert run.rounds < rules.max_rounds


def test_a_node_on_which_nothing_starts_is_given_up_and_not_blamed():
    answer = search(plant("one node", 16, 0, failure=Status.ERROR)).answer
    assert (answer.outcome, answer.suspects) == ("inconclusive", ())
    assert set(answer.unavailable) == plant("one node", 16, 0).bad
    assert len(answer.cleared) == 15


def test_a_launcher_that_never_works_is_not_a_broken_test():
    run = search(plant("broken test", 16, 0, failure=Status.ERROR))
    assert (run.answer.outcome, run.answer.cleared, run.rounds) == ("inconclusive", (), 3)


@quick
@given(model=st.sampled_from(list(MODELS)), seed=seeds, budget=st.integers(1, 30))
def test_a_trial_budget_is_kept_and_nothing_false_is_claimed(model, seed, budget):
    cluster = plant(model, 32, seed)
    run = search(cluster, SearchRules(max_trials=budget))
    assert len(run.trials) <= budget
    assert cluster.bad.issuperset(run.answer.suspects)
    assert (cluster.dead | cluster.bad_nics).isdisjoint(run.answer.cleared)
    assert sorted(run.answer.cleared + run.answer.unresolved + run.answer.suspects) == cluster.nodes
    assert run.answer.outcome in ("inconclusive", cluster.outcome) or cluster.flaky


def test_a_small_budget_is_spent_on_larger_sets():
    cluster = plant("one NIC", 512, 0)
    assert cluster.is_explained_by(search(cluster, SearchRules(max_trials=30)).answer)


def test_out_of_time_says_what_is_cleared():
    trials = [Trial(1, ("a", "b"), Status.PASS), Trial(1, ("c", "d"), Status.HANG)]
    answer = next_step("abcd", trials, SearchRules(), out_of_time=True)
    assert (answer.outcome, answer.cleared, answer.unresolved) == ("inconclusive", ("a", "b"), ("c", "d"))


def test_less_proof_costs_fewer_rounds():
    cheap = SearchRules(failures_to_convict=2, passes_to_clear=2)
    assert search(plant("none", 64, 0), cheap).rounds == 2
    cluster = plant("one NIC", 64, 0)
    run = search(cluster, cheap)
    assert cluster.is_explained_by(run.answer)
    assert sum(trial.status is Status.FAIL for trial in run.trials) == 2


def test_a_set_that_fails_now_and_then_is_not_healthy():
    class FlakyLink(Cluster):
        meetings = 0

        def run(self, group):
            self.meetings += (together := {"n001", "n006"} <= set(group))
            return (Status.FAIL if together and self.meetings % 2 else Status.PASS), None

    answer = search(FlakyLink(names(8))).answer
    assert (answer.outcome, answer.suspects) == ("inconclusive", ())
