"""Looks at real processes."""

import dataclasses
import json
import os
import shutil
import signal

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.live import calls, py_spy
from ansible_collections.gpuops.triage.plugins.module_utils.live.jobs import find_jobs
from ansible_collections.gpuops.triage.plugins.module_utils.live.look import BY_ID, NO_PY_SPY, Call
from ansible_collections.gpuops.triage.plugins.module_utils.live.taking import sample_times, take_look

from tests.unit.live.conftest import PY_SPY, STAND_IN


def look_at(job_id, program):
    ranks = [rank for job in find_jobs(job_id).jobs for rank in job.ranks]
    return take_look(ranks, "the job", BY_ID, 0.4, program)


def innermost(look, process):
    (main,) = [thread for thread in process.samples[-1].threads if thread.is_main]
    return look.stacks[main.stack][0].function


def test_a_look_shows_what_each_rank_and_worker_does(start, job_id, tmp_path):
    os.mkfifo(tmp_path / "shard")
    common = {"TRIAGE_JOB_ID": job_id, "SHARD": "shard", "API_TOKEN": "hunter2hunter2", "cwd": tmp_path}
    start(*STAND_IN, "blocked_worker", "group", "ready", "idle", RANK="0", **common)
    port = start(*STAND_IN, "download", RANK="1", **common).said
    start(*STAND_IN, "ready", "spin", RANK="2", **common)
    stopped = start(*STAND_IN, "ready", "idle", RANK="3", **common)
    stopped.send_signal(signal.SIGSTOP)

    look = look_at(job_id, PY_SPY.read_bytes())

    ranks = {process.rank: process for process in look.processes if process.pid == process.rank_pid}
    (worker,) = [process for process in look.processes if process.pid != process.rank_pid]
    assert [innermost(look, ranks[rank]) for rank in range(3)] == ["idle", "download", "spin"]
    assert (worker.rank, worker.rank_pid, innermost(look, worker)) == (0, ranks[0].pid, "open_shard")
    assert (worker.samples[-1].call.name, worker.samples[-1].call.target) == ("open", str(tmp_path / "shard"))
    assert worker.samples[-1].call.file_system
    assert ranks[1].samples[-1].call == Call("poll", f"127.0.0.1:{port}")
    assert ranks[2].samples[-1].main_cpu > ranks[2].samples[0].main_cpu
    assert {sample.state for sample in ranks[3].samples} == {"T"}
    assert ranks[3].samples[-1].threads
    assert (len(ranks[0].samples), len(worker.samples)) == (4, 2)
    assert "hunter2" not in json.dumps(dataclasses.asdict(look))


def test_a_program_that_does_not_run_leaves_proc_alone(start, job_id):
    start(*STAND_IN, "ready", "idle", TRIAGE_JOB_ID=job_id)
    look = look_at(job_id, b"\x7fELF of another machine")
    assert look.problem.startswith("py-spy could not be run")
    assert (look.processes[0].no_stacks, look.processes[0].samples[-1].call) == (NO_PY_SPY, Call("sleep"))


def test_a_py_spy_that_others_could_replace_is_not_run(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(py_spy, "_USUAL_FOLDERS", ())
    shutil.copy(PY_SPY, tmp_path)
    assert py_spy.find_installed()[0] == str(tmp_path / "py-spy")
    tmp_path.chmod(0o777)
    assert py_spy.find_installed() is None


@pytest.mark.parametrize(
    ("ids", "names", "main"), [((7, 9), "ab", 0), ((None, None), ("MainThread", "b"), 0), ((None, None), "ab", 1)]
)
def test_the_main_thread_is_known_by_its_id_its_name_or_its_age(ids, names, main):
    listed = [{"os_thread_id": id, "thread_name": name, "frames": []} for id, name in zip(ids, names, strict=True)]
    assert [thread.is_main for thread in py_spy.parse_threads(json.dumps(listed).encode(), 7)] == [main == 0, main == 1]


def test_a_link_on_a_local_disk_leads_to_its_mount_and_none_is_read_there(tmp_path):
    (tmp_path / "data").symlink_to("/mnt/sets")
    (tmp_path / "mnt").mkdir()
    (tmp_path / "mnt/sets").symlink_to("/elsewhere")
    assert calls.file_system_of("/data/shard", {"/": "ext4", "/mnt": "nfs4"}, str(tmp_path)) == "nfs4"


def test_far_ends():
    assert calls.far_end("0000000000000000FFFF00000100007F:01BB") == "127.0.0.1:443"
    assert calls.far_end("00000000000000000000000001000000:0050") == "[::1]:80"
    assert calls.far_end("00000000:0000") == ""


@pytest.mark.parametrize(("seconds", "count"), [(0.5, 4), (3, 7), (22, 101), (3600, 300)])
def test_longer_looks_sample_more_often_up_to_a_bound(seconds, count):
    times = sample_times(seconds)
    assert (len(times), times[-1]) == (count, seconds)
    assert times == sorted(times)
