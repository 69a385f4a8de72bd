import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.model.verdict import Cause, Verdict
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.job.journal import JobAttempt
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.job.retry import TooFewNodes, choose, why_not
from hypothesis import given
from hypothesis import strategies as st

HOSTS = [f"n{number}" for number in range(1, 10)]


def attempt(status, cause, suspects=(), number=1):
    return JobAttempt(
        number,
        ["n1", "n2"],
        0,
        status=status,
        verdict=Verdict("failed", Cause(cause), "", "", suspects=tuple(suspects)),
    )


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (attempt("failed", "node", ["n2"]), None),
        (attempt("timeout", "node", ["n2"]), None),
        (attempt("completed", "node", ["n2"]), ""),
        (attempt("failed", "node", ["n2"], number=2), "triage_job_retries is 1, and that is used up"),
        (attempt("failed", "node"), "a node is at fault, but nothing says which"),
        (attempt("timeout", "unknown"), "nothing shows that a node caused the timeout"),
        (attempt("failed", "network"), "nothing shows that a node caused the failure"),
        (attempt("failed", "application"), "the error is the application's, and would come again on any node"),
    ],
)
def test_only_a_named_bad_node_earns_a_retry(last, expected):
    assert why_not(last, retries=1) == expected


def test_the_first_that_can_be_used_are_taken_in_order():
    assert choose(HOSTS, {"n2": "unreachable"}, 3, []) == ["n1", "n3", "n4"]
    assert choose(HOSTS[:3], {"n2": "unreachable"}, None, []) == ["n1", "n3"]


@given(st.integers(1, 4), st.lists(st.sampled_from(HOSTS), max_size=5))
def test_only_bad_nodes_are_replaced_and_none_comes_back(size, failures):
    members, avoided = choose(HOSTS, {}, size, []), {}
    for host in failures:
        avoided[host] = "a suspect"
        before, members = members, choose(HOSTS, avoided, size, members)

        assert len(set(members)) == size and not avoided.keys() & set(members)
        assert all(new == old for new, old in zip(members, before, strict=True) if old != host)


def test_too_few_nodes_says_why_the_others_cannot_be_used():
    with pytest.raises(TooFewNodes, match=r"needs 3 nodes, but only 1 can be used \(n\[1-2\]: unreachable\)"):
        choose(HOSTS[:3], dict.fromkeys(["n1", "n2"], "unreachable"), 3, [])
    with pytest.raises(TooFewNodes, match=r"too few spares: replacing n2 takes 1, and there are none \(n3: timeout\)"):
        choose(HOSTS[:3], {"n2": "a suspect", "n3": "timeout"}, 2, ["n1", "n2"])
