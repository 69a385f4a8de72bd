"""Which files are a Slurm job's, and which of them are one host's."""

import gzip
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.evidence.finder import Place, find
from ansible_collections.gpuops.triage.plugins.module_utils.evidence.kinds import Kinds
from ansible_collections.gpuops.triage.plugins.plugin_utils.bundle.records import HostRecord
from ansible_collections.gpuops.triage.plugins.plugin_utils.collect.from_hosts import plan
from ansible_collections.gpuops.triage.plugins.plugin_utils.collect.from_hosts.placement import Sighting
from ansible_collections.gpuops.triage.plugins.plugin_utils.collect.from_hosts.places import places_for
from ansible_collections.gpuops.triage.plugins.plugin_utils.collect.from_hosts.trees import Listed
from ansible_collections.gpuops.triage.plugins.plugin_utils.model.hosts import Host
from ansible_collections.gpuops.triage.plugins.plugin_utils.model.scope import Basis, Window
from ansible_collections.gpuops.triage.plugins.plugin_utils.run.state import Focus
from ansible_collections.gpuops.triage.plugins.plugin_utils.scope.files import JobFiles
from ansible_collections.gpuops.triage.plugins.plugin_utils.settings.collection import Places
from ansible_collections.gpuops.triage.plugins.plugin_utils.slurm.model import SlurmAttempt, SlurmJob

from tests.hard_cases import trace

JOB = {"nodes": ["a", "b"], "logs": ["/work/out.log"], "logs_guessed": False, "user": "ml"}


def log(relative, identity="boot 1 2", asked=False, kind="log", written=1):
    return Listed("/work", relative, kind, 1, written * 10**9, identity, asked, False)


def job_files(job_id="81234", raw_id=None, state="FAILED", listed=(), hosts=(), **more):
    attempt = SlurmAttempt(0, state, ["gpu01", "gpu02"], 0, 100)
    job = SlurmJob(job_id, raw_id or job_id, state, attempt.nodes, 0, 100, attempts=[attempt], logs=JOB["logs"])
    return JobFiles(Window(0, 400, Basis.SLURM), True, replace(job, **more), listed, hosts)


@pytest.mark.parametrize(
    ("job_ids", "ours", "others"),
    [
        (
            ("81234",),
            ["train-81234-3.out", "81234/worker-1.err", "rank_3.out", "gpu-04.out", "step_81000/a.log", "2027/a.log"],
            ["eval-81235.out", "logs/7.err", "runs/81301/rank0.log", "train_81299.log", "slurm-5.out"],
        ),
        (("2",), ["mine-2.out", "rank-3.err", "3/stderr.log"], ["other-3.out"]),
        (("81234_5", "81240"), ["a-81234_5.out", "a-81240.out"], ["a-81234_6.out"]),
    ],
)
def test_other_jobs_files_in_the_working_directory_are_left(job_ids, ours, others):
    assert [name for name in ours + others if job_files(*job_ids).why_left_out(log(name), 0)] == others


def test_in_a_folder_that_the_user_named_only_a_plain_job_id_leaves_a_file_out():
    names = ["eval-81235.out", "job_7/a.log", "logs/7.err", "a.log"]
    assert [name for name in names if job_files().why_left_out(log(name, asked=True), 0)] == names[:2]


@pytest.mark.parametrize(
    ("file", "after_failure", "after_success"),
    [
        (log("out.log", written=9000), True, True),
        (log("run-81234/a.log", written=9000), True, True),
        (log("rank0.log"), True, False),
        (log("nccl_trace_rank_0", kind="dump"), True, False),
        (log("rank0.log", asked=True), True, True),
        (log("rank0.log", asked=True, written=120), True, False),
        (log("rank0.log", asked=True, written=9000), True, False),
        (log("rank0.log", written=9000), False, False),
        (log("gpu02_77.1700.pt.trace.json", kind="trace"), True, True),
        (log("gpu07_77.1700.pt.trace.json", kind="trace", asked=True), False, False),
        (log("3f9c1a_77.1700.pt.trace.json", kind="trace"), True, True),
    ],
)
def test_what_is_taken_for_a_job_that_failed_and_for_one_that_completed(file, after_failure, after_success):
    taken = [job_files(state=state).why_left_out(file, 0) is None for state in ("FAILED", "COMPLETED")]
    assert taken == [after_failure, after_success]


@pytest.mark.parametrize(
    ("job_ids", "output", "ours", "others"),
    [
        (("8",), "train-8.log", ["train-8.log", "train.log", "eval-9.log"], ["train-9.log", "train-10.log"]),
        (("15_2", "17"), "out_15_2.log", ["out_15_2.log"], ["out_15_1.log", "out_16_2.log"]),
        (("9",), "9/x-[0-9]*.log", ["9/x-3.log", "9/more.log"], ["10/x-3.log"]),
        (("1",), "rank_1.log", ["rank_0.log", "rank_1.log"], []),
    ],
)
def test_what_the_same_script_writes_under_another_id_is_left(job_ids, output, ours, others):
    files = job_files(*job_ids, logs=[f"/work/{output}"])
    assert [name for name in ours + others if files.why_left_out(log(name, asked=True), 0)] == others


def test_a_log_that_slurm_knows_for_another_jobs_is_left():
    files = job_files(logs_of_other_jobs=["/work/b.log"])
    assert [name for name in ("a.log", "b.log") if files.why_left_out(log(name, asked=True), 0)] == ["b.log"]


def test_files_that_are_numbered_from_zero_are_tasks_and_not_jobs():
    listed = [log(name) for name in ("x-0.out", "x-1.out", "x-2.out", "y-1.out", "y-2.out")]
    files = job_files(listed=listed)
    assert [file.relative for file in listed if files.why_left_out(file, 0)] == ["y-1.out", "y-2.out"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_trace_that_was_recorded_outside_the_job_is_left_whatever_its_name(tmp_path, pack):
    for host in ("gpu02", "gpu07", "3f9c1a"):
        (tmp_path / f"of-{host}.trace.json").write_bytes(pack(trace(0, host_name=host).encode()))
    found = find([Place(str(tmp_path))], Kinds(), 30).files
    listed = [log(file.relative, kind=file.kind)._replace(recorded_on=file.recorded_on) for file in found]
    assert [file.relative for file in listed if job_files().why_left_out(file, 0)] == ["of-gpu07.trace.json"]


@pytest.mark.parametrize(
    ("recorded_on", "second_hostname", "is_taken"),
    [
        ("ip-10-0-0-2", "ip-10-0-0-2", True),
        ("ip-10-0-0-9", "ip-10-0-0-2", False),
        ("ip-10-0-0-9", None, True),
        ("3f9c1a22b0de", "ip-10-0-0-2", True),
    ],
)
def test_a_completed_jobs_traces_are_from_what_its_nodes_call_themselves(recorded_on, second_hostname, is_taken):
    hosts = [Host("gpu01", hostname="ip-10-0-0-1"), Host("gpu02", hostname=second_hostname)]
    file = log("rank0.pt.trace.json", kind="trace")._replace(recorded_on=recorded_on)
    assert (job_files(state="COMPLETED", hosts=hosts).why_left_out(file, 0) is None) == is_taken


def test_the_job_owners_default_dumps_are_searched():
    patterns = [place.pattern for place in places_for(Places(), Focus(["a"], slurm_job=JOB), "a")]
    assert "~ml/.cache/torch/comm_lib_trace_rank_*" in patterns


def test_under_limit_a_file_that_others_may_have_written_is_not_the_readers():
    run = SimpleNamespace(task="postmortem", node_ranks={"a": 0, "b": 1}, focus=Focus(["a"], slurm_job=JOB))
    found = [log("out.log"), log("nfs.log", "net nfs server:/x 7"), log("own.log")]
    hosts = {"a": HostRecord("a", answered=True, facts={"clock_offset": 0})}
    wanted, _ = plan._choose(run, [Sighting(file, {"a": "/work"}) for file in found], hosts, job_files())
    assert [sighting.owner for sighting in wanted] == [None, None, "a"]


def test_a_link_does_not_take_the_place_of_the_file_that_it_leads_to(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/job.log").write_text("step 1\n")
    (tmp_path / "latest.log").symlink_to("sub/job.log")
    assert [file.relative for file in find([Place(str(tmp_path))], Kinds(), 30).files] == ["sub/job.log"]
    named = Place(str(tmp_path / "latest.log"), named_log=True)
    assert [file.relative for file in find([named], Kinds(), 30).files] == ["latest.log"]
