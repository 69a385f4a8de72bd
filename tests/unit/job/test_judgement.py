"""What our own launcher saw, beside the logs and the dumps."""

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.model.findings import Wait, WaitKind
from ansible_collections.gpuops.triage.plugins.plugin_utils.slurm.model import SlurmAttempt, SlurmJob
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.job.launch_end import launch_end, status
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.model import LaunchRecord, Member

from tests.unit.faults.support import CLOSED, ECC, HEALTHY, KILLED, NOON, at, cluster, judged, kernel, log, xid

A, B, C = cluster(3)


def ended(how, hosts=(A, B, C), **details):
    return LaunchRecord(
        "job", "job-1", how, "reason", {name: Member("/x") for name in hosts}, NOON, NOON + 1000, **details
    )


def verdict_on(outcome, *scans, **more):
    hosts = {name: host for name, host in cluster().items() if name in outcome.members}
    return judged(*scans or [log(A, HEALTHY)], hosts=hosts, launch=launch_end(outcome), **more).verdict


def blame(outcome, *scans, **more):
    verdict = verdict_on(outcome, *scans, **more)
    return verdict.cause, verdict.origin, verdict.suspects


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (ended("pass"), ("none", [], [])),
        (ended("fail", first_failed=B), ("unknown", [B], [])),
        (ended("time_limit"), ("unknown", [], [])),
        (ended("launcher_error"), ("unknown", [], [])),
        (ended("node_lost", lost=[B]), ("node", [B], [B])),
        (ended("node_lost", [A], lost=[A]), ("node", [A], [A])),
        (ended("node_lost", lost=[A, B]), ("network", [A, B], [])),
        (ended("node_lost"), ("network", [], [])),
    ],
)
def test_clean_logs_never_make_a_failed_job_healthy_and_accuse_only_a_lost_node(outcome, expected):
    assert blame(outcome) == expected


def test_an_error_that_a_completed_job_got_over_is_no_verdict_unless_it_is_a_nodes():
    assert blame(ended("pass"), log(A, "KeyError: 1")) == ("none", [], [])
    assert blame(ended("pass"), log(A, "Failed to initialize NVML: Unknown Error")) == ("none", [], [])
    assert blame(ended("pass"), kernel(A, (5, xid(79)))) == ("node", [A], [A])


def test_the_jobs_own_error_stands_if_it_came_before_a_nodes_death():
    assert blame(ended("node_lost", lost=[B], first_failed=A), log(A, "KeyError: 1"))[0] == "application"
    assert blame(ended("node_lost", lost=[B]), log(A, "KeyError: 1"))[0] == "node"


def test_the_only_member_wrote_all_of_the_output():
    assert blame(ended("fail", [A]), log(None, ECC)) == ("node", [A], [A])


@pytest.mark.parametrize(("waited", "expected"), [(0.5, ("ended", "unknown")), (300, ("hung", "network"))])
def test_ranks_that_the_time_limit_caught_in_a_call_are_not_a_hang(waited, expected):
    wait = Wait(WaitKind.STUCK, "all are in one call", began=NOON + 1000 - waited)
    verdict = verdict_on(ended("time_limit", noticed=NOON + 1000), wait=wait)
    assert (verdict.outcome, verdict.cause) == expected


@pytest.mark.parametrize("waited", [0.5, 300])
@pytest.mark.parametrize(
    "line", [HEALTHY, CLOSED, KILLED, "SignalException: Process 7 got signal: 15", at(1003, "KeyError: 1")]
)
def test_at_the_time_limit_the_rank_that_the_dumps_name_is_the_origin_whatever_our_ending_caused(waited, line):
    wait = Wait(WaitKind.NEVER_ARRIVED, "rank 1 never arrived", (1,), (B,), began=NOON + 1000 - waited)
    verdict = verdict_on(ended("time_limit", noticed=NOON + 1000), log(A, line), wait=wait)
    assert (verdict.cause, verdict.origin, verdict.ranks, verdict.suspects) == ("unknown", [B], [1], [])


@pytest.mark.parametrize(
    ("state", "how", "expected"),
    [
        ("OUT_OF_MEMORY", "fail", ("application", "fix", "failed")),
        ("TIMEOUT", "time_limit", ("scheduler", "retry", "timeout")),
        ("PREEMPTED", "launcher_error", ("scheduler", "retry", "failed")),
        ("NODE_FAIL", "node_lost", ("node", "retry_elsewhere", "failed")),
    ],
)
def test_each_of_slurms_endings_has_its_verdict(state, how, expected):
    outcome = ended(how, slurm_state=state)
    verdict = verdict_on(outcome, slurm_job=SlurmJob("41", "41", state, attempts=[SlurmAttempt(0, state)]))
    assert (verdict.cause, verdict.action, status(outcome)) == expected
