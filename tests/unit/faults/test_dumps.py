"""What the Flight Recorder's dumps add to the logs."""

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.model.findings import Wait, WaitKind

from .support import DEAD, ECC, HEALTHY, TIMEOUT, cluster, judged, log, time_limit

AWAITED = "gpu01"


def beside(line, kind, host="gpu00", waited=600, **state_of_the_awaited):
    culprits = () if kind in ("stuck", "cycle", "healthy") else (AWAITED,)
    wait = Wait(
        WaitKind(kind), "what the dumps show", (1,) * len(culprits), culprits, "/srv/a.py:4 in f", "", 0, waited
    )
    return judged(log(host, line), hosts=cluster(gpu01=state_of_the_awaited), wait=wait).verdict


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        (beside(TIMEOUT, "never_arrived"), ("hung", "unknown", [AWAITED], [])),
        (beside(HEALTHY, "stuck"), ("hung", "network", [], [])),
        (beside(TIMEOUT, "cycle"), ("hung", "application", [], [])),
        (beside("KeyError: 1", "mismatch"), ("failed", "application", [AWAITED], [])),
        (beside(ECC, "mismatch", AWAITED), ("failed", "node", [AWAITED], [AWAITED])),
        (beside(TIMEOUT, "no_dump", **DEAD), ("hung", "node", [AWAITED], [AWAITED])),
        (beside(TIMEOUT, "no_dump", status="unreachable", refused_login=True), ("hung", "unknown", [AWAITED], [])),
        (beside(TIMEOUT, "no_dump", status="unreachable", route_problem=True), ("hung", "unknown", [AWAITED], [])),
        (beside(time_limit(0), "never_arrived"), ("hung", "unknown", [AWAITED], [])),
        (beside(time_limit(0), "never_arrived", waited=1), ("ended", "scheduler", [], [])),
        (beside(TIMEOUT, "healthy"), ("hung", "unknown", [], [])),
    ],
)
def test_what_the_dumps_add(verdict, expected):
    assert (verdict.outcome, verdict.cause, verdict.origin, verdict.suspects) == expected


def test_sources_that_disagree_say_so():
    verdict = beside(ECC, "never_arrived", "gpu02")
    assert verdict.suspects == ["gpu02"]
    assert verdict.reasons[-1] == "The sources disagree: the Flight Recorder points at gpu01, the logs at gpu02."


def test_the_line_of_a_mismatched_call_is_the_verdicts_code_and_that_of_a_waiting_rank_is_not():
    assert (beside(TIMEOUT, "mismatch").ranks, beside(TIMEOUT, "mismatch").code) == ([1], "a.py:4 in f")
    assert beside(TIMEOUT, "never_arrived").code == ""
