"""Each kind of fault gets its answer, at any size and position, within the promised rounds and trials."""

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.bisect.search import SearchRules, Status
from hypothesis import example, given, settings
from hypothesis import strategies as st

from .simulation import MODELS, Cluster, names, plant, search

STEADY = [model for model in MODELS if model != "60% node"]
seeds = st.integers(0, 10**6)
quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)


@pytest.mark.parametrize("model", STEADY)
@quick
@given(count=st.integers(5, 70), seed=seeds, cap=st.sampled_from([None, None, 1, 2, 5]))
def test_steady_fault_is_named(model, count, seed, cap):
    cluster = plant(model, count, seed)
    answer = search(cluster, SearchRules(max_concurrent=cap, confirm_every_pair=True)).answer
    assert cluster.is_explained_by(answer)
    assert not answer.untested_pairs


@pytest.mark.parametrize("model", STEADY)
@pytest.mark.parametrize("sizes", [{"min_nodes": 2}, {"min_nodes": 3}, {"multiple_of": 2}, {"multiple_of": 4}])
@settings(quick, max_examples=6)
@given(count=st.integers(12, 40), seed=seeds)
@example(count=38, seed=0)
@example(count=36, seed=0)
def test_steady_fault_is_named_when_the_test_needs_certain_sizes(model, sizes, count, seed):
    rules = SearchRules(confirm_every_pair=True, **sizes)
    cluster = plant(model, count, seed)
    if model == "scale":
        cluster.fails_from = min(max(cluster.fails_from, 5), rules.size_within(count))
    assert cluster.is_explained_by(search(cluster, rules).answer)


@pytest.mark.parametrize(("model", "limit"), [("one node", 3), ("one NIC", 3), ("three nodes", 4), ("three NICs", 4)])
@quick
@given(count=st.one_of(st.sampled_from([16, 64, 512]), st.integers(22, 130)), seed=seeds)
def test_rounds(model, limit, count, seed):
    cluster = plant(model, count, seed)
    run = search(cluster)
    assert cluster.is_explained_by(run.answer)
    assert run.rounds <= limit


@pytest.mark.parametrize("positions", [(0, 1, 2), (0, 1, 63), (61, 62, 63)])
def test_three_bad_neighbours_take_four_rounds(positions):
    cluster = Cluster(names(64), bad_nics=frozenset(names(64)[index] for index in positions))
    run = search(cluster)
    assert cluster.is_explained_by(run.answer)
    assert run.rounds <= 4


def test_two_at_a_time_takes_13_trials_wherever_the_node_is():
    for node in names(64):
        run = search(Cluster(names(64), bad_nics=frozenset([node])), SearchRules(max_concurrent=2))
        assert run.answer.suspects == (node,)
        assert len(run.trials) <= 13


def test_a_link_to_a_partner_that_sat_out_is_declared_untested():
    cluster = plant("one NIC", 64, 0)
    untested = search(cluster).answer.untested_pairs
    assert 1 <= len(untested) <= 3
    cluster.links = untested[:1]
    assert cluster.is_explained_by(search(cluster, SearchRules(confirm_every_pair=True)).answer)


@pytest.mark.parametrize("count", [3, 4, 7, 12])
def test_small_clusters_leave_no_pair_untested(count):
    for seed in range(count):
        cluster = plant("one NIC", count, seed)
        answer = search(cluster).answer
        assert cluster.is_explained_by(answer)
        assert not answer.untested_pairs


@pytest.mark.parametrize(("cap", "rounds"), [(None, 2), (2, 4)])
def test_broken_test_is_found_early(cap, rounds):
    run = search(plant("broken test", 64, 0), SearchRules(max_concurrent=cap))
    assert (run.answer.outcome, run.answer.suspects, run.rounds) == ("broken_test", (), rounds)


def test_a_bad_nic_in_every_first_pair_is_not_blamed_on_the_test():
    cluster = Cluster(names(16), bad_nics=frozenset(names(16)[::2]))
    assert cluster.is_explained_by(search(cluster).answer)


@pytest.mark.parametrize("ends", [((3, 9), (12, 20)), ((3, 9), (3, 20)), ((0, 1), (2, 3))])
def test_two_links(ends):
    nodes = names(24)
    cluster = Cluster(nodes, links=tuple((nodes[one], nodes[other]) for one, other in ends))
    assert cluster.is_explained_by(search(cluster).answer)


def test_a_hang_counts_as_a_failure():
    cluster = plant("one NIC", 64, 0, failure=Status.HANG)
    assert cluster.is_explained_by(search(cluster).answer)


def test_a_node_that_fails_now_and_then_is_nearly_always_found():
    clusters = [plant("60% node", 16, seed) for seed in range(300)]
    answers = [search(cluster).answer for cluster in clusters]
    assert sum(map(Cluster.is_explained_by, clusters, answers)) >= 0.95 * len(clusters)
    assert all(cluster.bad.issuperset(answer.suspects) for cluster, answer in zip(clusters, answers, strict=True))


def test_chance_failures_rarely_convict():
    clusters = [plant(model, 32, seed, noise=0.02) for model in ("none", "one NIC") for seed in range(150)]
    wrong = [cluster for cluster in clusters if not cluster.bad.issuperset(search(cluster).answer.suspects)]
    assert len(wrong) <= 0.01 * len(clusters)


@pytest.mark.parametrize(
    ("model", "count", "outcome"),
    [
        ("none", 1, "healthy"),
        ("none", 2, "healthy"),
        ("none", 3, "healthy"),
        ("one node", 1, "inconclusive"),
        ("one node", 2, "nodes"),
        ("one node", 3, "nodes"),
        ("one NIC", 2, "inconclusive"),
        ("one NIC", 3, "nodes"),
        ("link", 2, "inconclusive"),
        ("link", 3, "link"),
        ("broken test", 1, "inconclusive"),
        ("broken test", 2, "broken_test"),
    ],
)
def test_very_few_nodes(model, count, outcome):
    for seed in range(4):
        cluster = plant(model, count, seed)
        answer = search(cluster).answer
        assert answer.outcome == outcome
        assert set(answer.suspects) == (cluster.bad if outcome == "nodes" else set())


def test_a_test_that_needs_every_node_cannot_be_bisected():
    answer = search(plant("one node", 8, 0), SearchRules(min_nodes=8)).answer
    assert (answer.outcome, answer.suspects, len(answer.unresolved)) == ("inconclusive", (), 8)
