"""Which processes are ranks, and of which job."""

import os
import shlex

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.live.jobs import find_jobs

from tests.unit.live.conftest import STAND_IN

HERE = os.uname().nodename
TASK = {"SLURM_PROCID": "1", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "2"}


def wrapped(*steps):
    return "sh", "-c", f"{shlex.join([*STAND_IN, *steps])}; true"


def seen(job_id):
    jobs = find_jobs(job_id).jobs
    return {job.launch: sorted((rank.number, rank.world_size) for rank in job.ranks) for job in jobs}


@pytest.mark.parametrize(
    ("steps", "variables", "expected"),
    [
        (["launch"], TASK, {f"PyTorch job at {HERE}:1": [(2, 4), (3, 4)]}),
        (["group", "worker", "checkpoint_writer"], TASK, {"step 0": [(1, 2)]}),
        (["worker"], TASK | {"OMPI_COMM_WORLD_RANK": "5", "PMIX_NAMESPACE": "7"}, {"MPI job 7": [(5, None)]}),
        (["lightning", "group"], TASK, {f"PyTorch job at {HERE}:2": [(2, 4), (3, 4)]}),
        (["lightning", "group"], {}, {f"PyTorch job at {HERE}:2": [(2, 4), (3, 4)]}),
        (["spawn"], TASK, {"step 0": [(None, None)] * 2}),
        (["spawn_as_torch_does"], TASK | {"EXITS": "9"}, {"step 0": [(0, None), (1, None), (2, None)]}),
        (["spawn_as_torch_does"], TASK | {"EXITS": "1"}, {"step 0": [(None, None)] * 2}),
        (["worker"], {"SLURM_PROCID": "0"}, {"": [(None, None)]}),
    ],
    ids=[
        "launcher in a task",
        "helpers",
        "MPI",
        "Lightning in a task",
        "Lightning",
        "no variables",
        "spawn",
        "spawn with a gap",
        "batch script",
    ],
)
def test_the_rank_is_the_training_process(start, job_id, steps, variables, expected):
    shell = start(*wrapped(*steps, "ready", "idle"), TRIAGE_JOB_ID=job_id, **variables)
    assert seen(job_id) == expected
    assert shell.pid not in [rank.process.pid for job in find_jobs(job_id).jobs for rank in job.ranks]


def test_the_worker_of_a_rank_that_has_exited_is_not_taken_for_it(start, job_id):
    start(*STAND_IN, "worker", "ready", TRIAGE_JOB_ID=job_id, RANK="3").wait(10)
    assert seen(job_id) == {}


def test_without_an_id_jobs_are_told_apart_even_at_one_address(start, job_id):
    other = start(*STAND_IN, "ready", "idle", RANK="0", MASTER_ADDR="localhost", MASTER_PORT="3")
    launchers = [start(*STAND_IN, "launch", "ready", "idle", TRIAGE_JOB_ID=job_id) for _ in range(2)]
    plain = start(*STAND_IN, "ready", "idle")
    jobs = find_jobs().jobs
    assert {job.launch for job in jobs if job.scheduled_as == f"job {job_id}"} == {
        f"PyTorch job at {HERE}:1 (process {launcher.pid} on {HERE})" for launcher in launchers
    }
    launches = {rank.process.pid: job.launch for job in jobs for rank in job.ranks}
    assert launches[other.pid] == f"PyTorch job at {HERE}:3"
    assert plain.pid not in launches


def test_a_log_is_found_through_tee(start, job_id, tmp_path):
    start("sh", "-c", f"{shlex.join(STAND_IN)} ready idle 2>&1 | tee log", cwd=tmp_path, TRIAGE_JOB_ID=job_id)
    assert str(tmp_path / "log") in find_jobs(job_id).jobs[0].ranks[0].outputs
