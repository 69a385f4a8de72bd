"""Selection from a made-up /proc, for the layouts that this machine cannot produce. Nothing is signalled."""

import os
import tempfile
from pathlib import Path

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.processes import table
from ansible_collections.gpuops.triage.plugins.module_utils.processes.selection import Selection, UnsafeSelection
from ansible_collections.gpuops.triage.plugins.module_utils.processes.tracker import Tracker
from hypothesis import given, settings
from hypothesis import strategies as st

FIRST_PID = 5_000_000  # above any real pid
SCOPE = "0::/system.slice/slurmstepd.scope"
SLUID = "sEKNKTV3WPV500"


class Proc:
    def __init__(self, root):
        self.root, self.labels = root, {}
        self.add("init", pid=1, parent=0)

    def add(self, label, command="python", parent=1, cgroup="0::/", uid=1000, gpu=None, **more):
        pid = more.pop("pid", FIRST_PID + len(self.labels))
        name, state = more.pop("name", command.split()[0].rstrip(":"))[:15], more.pop("state", "S")
        session, terminal = more.pop("session", 1), more.pop("terminal", 0)
        start = more.pop("start", len(self.labels))
        folder = self.root / str(pid)
        (folder / "fd").mkdir(parents=True)
        files = {
            "stat": f"{pid} ({name}) {state} {parent} 1 {session} {terminal} 0 0{' 0' * 10} 1 0 {start} 0 0\n",
            "status": f"Name:\t{name}\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\n",
            "cgroup": f"{cgroup}\n",
            "cmdline": f"{command}\0",
            "environ": "".join(f"{variable}={value}\0" for variable, value in more.items()),
        }
        for file, text in files.items():
            (folder / file).write_text(text)
        if gpu:
            (folder / "fd/7").symlink_to(gpu)
        self.labels[pid] = label
        return pid

    def squeue(self, script):
        (tool := self.root.with_name("bin") / "squeue").parent.mkdir(exist_ok=True)
        tool.write_text(f"#!/bin/sh\n{script}\n")
        tool.chmod(0o755)

    def select(self, *job_id, **selectors):
        self.table = table.ProcessTable(str(self.root))
        self.tracker = Tracker(Selection(*job_id, **selectors)).find(self.table)
        return {self.labels[pid] for pid, _ in self.tracker.selected}


@pytest.fixture
def proc(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))  # no squeue, unless a test makes one
    return Proc(tmp_path / "proc")


@pytest.mark.parametrize(
    "cgroup",
    [
        "7:cpu:/\n6:freezer:/slurm/uid_1000/job_{}/step_0",
        "4:memory:/slurm_gpu01/uid_1000/job_{}",
        SCOPE + "/job_{}/step_batch/user/task_0",
        "0::/system.slice/gpu01_slurmstepd.scope/job_{}/step_0/user/task_0/docker/1f",
    ],
)
def test_a_cgroup_names_its_job_and_no_other(proc, cgroup):
    for job in (41, 411, 141, 4):
        proc.add(job, cgroup=cgroup.format(job))
    proc.add("not Slurm's", cgroup="0::/ci/job_41")
    proc.add("carried the variable into another job", cgroup=cgroup.format(50), SLURM_JOB_ID=41)
    assert proc.select("41") == {41}


@pytest.mark.parametrize("witness", [{"command": "slurmstepd: [41.0]"}, {"SLURM_JOB_ID": 41}])
def test_a_sluid_cgroup_is_tied_to_its_job_by_a_member(proc, witness):
    proc.add("witness", cgroup=f"{SCOPE}/{SLUID}/step_0/slurm", **witness)
    proc.add("bare", cgroup=f"{SCOPE}/{SLUID}/step_1/user/task_0")
    proc.add("other", cgroup=f"{SCOPE}/sEKNKTV3WPV600/step_0/user/task_0", SLURM_JOB_ID=411)
    proc.add("other's bare", cgroup=f"{SCOPE}/sEKNKTV3WPV600/step_0/user/task_0")
    proc.add("slurm's own", cgroup=f"{SCOPE}/system")
    expected = {"bare"} if "command" in witness else {"bare", "witness"}
    assert proc.select("41") == proc.select(SLUID) == expected


def test_array_tasks_and_heterogeneous_jobs(proc):
    proc.add("task 5", SLURM_JOB_ID=46, SLURM_ARRAY_JOB_ID=41, SLURM_ARRAY_TASK_ID=5)
    proc.add("task 5's orphan", cgroup=f"{SCOPE}/job_46/step_0")
    proc.add("task 55", SLURM_JOB_ID=96, SLURM_ARRAY_JOB_ID=41, SLURM_ARRAY_TASK_ID=55)
    assert proc.select("41_5") == {"task 5", "task 5's orphan"}
    assert proc.select("41") == set()
    assert proc.select("95+1", slurm_ids=["96"]) == {"task 55"}


def test_a_job_that_an_array_task_submitted_is_not_that_task(proc):
    inherited = {"SLURM_ARRAY_JOB_ID": 41, "SLURM_ARRAY_TASK_ID": 5}
    proc.add("submitted", SLURM_JOB_ID=100, **inherited)
    assert proc.select("41_5", slurm_ids=["46"]) == set()
    proc.squeue("echo 100 RUNNING 0 100 N/A")
    assert proc.select("41_5") == set()
    proc.squeue("exit 1")
    proc.add("task", SLURM_JOB_ID=46, **inherited)
    assert proc.select("41_5") == {"task"}


@pytest.mark.parametrize(
    "theirs",
    [
        {"SLURM_JOB_ID": 999},
        {"cgroup": f"{SCOPE}/job_999/step_batch"},
        {"cgroup": f"{SCOPE}/job_999/step_0", "SLURM_JOB_ID": 41},
        {"cgroup": f"{SCOPE}/{SLUID}/step_0", "SLURM_JOB_ID": 999},
        {"cgroup": f"{SCOPE}/job_999/step_extern", "SLURM_JOB_ID": 999, "SLURM_JOB_NAME": "eval"},
        {"PBS_JOBID": "999.server"},
        {"LSB_JOBID": 999},
        {"JOB_ID": 999, "SGE_TASK_ID": "undefined"},
    ],
)
def test_a_job_that_a_launch_submitted_is_not_the_launchs(proc, theirs):
    inherited = {"TRIAGE_JOB_ID": "run", "TRIAGE_RUNS_IN": "41 pbs:41.server"}
    ours = proc.add("ours", JOB_ID=5, **inherited)
    proc.add("in our allocation", SLURM_JOB_ID=41, **inherited)
    proc.add("in our PBS job", PBS_JOBID="41.server", **inherited)
    proc.add("in a container", cgroup=f"{SCOPE}/job_41/step_0", TRIAGE_JOB_ID="run")
    proc.add("other work in our allocation", SLURM_JOB_ID=41)
    proc.add("its child", parent=proc.add("submitted", **inherited, **theirs), **inherited)
    proc.add("by descent", parent=ours, **theirs)
    proc.add("with only our id", TRIAGE_JOB_ID="run", **theirs)
    assert proc.select("run") == {"ours", "in our allocation", "in our PBS job", "in a container"}


def test_what_came_by_ssh_is_ours_unless_a_job_that_we_submitted_adopted_it(proc):
    for job in (50, 999):
        proc.add(job, cgroup=f"{SCOPE}/job_{job}/step_extern/user/task_0", SLURM_JOB_ID=job, TRIAGE_JOB_ID="run")
    proc.add("submitted", cgroup=f"{SCOPE}/job_999/step_batch", SLURM_JOB_ID=999, TRIAGE_JOB_ID="run")
    assert proc.select("run") == {50}


def test_a_supervisor_in_an_allocation_ends_its_own_descendants(proc):
    supervisor = proc.add("supervisor", SLURM_JOB_ID=41)
    proc.add("ours", parent=supervisor, SLURM_JOB_ID=41)
    proc.add("submitted", parent=supervisor, SLURM_JOB_ID=999)
    assert proc.select("run", reaper=supervisor, runs_in=["41"]) == {"ours"}


def test_slurms_own_scripts_are_spared_but_not_a_job_that_they_submitted(proc):
    for context in ("prolog_slurmd", "epilog_slurmd", "epilog_slurmctld"):
        script = proc.add(context, SLURM_JOB_ID=41, SLURM_SCRIPT_CONTEXT=context, gpu="/dev/nvidia0")
        proc.add("its child", "sleep", parent=script)
    proc.add("task", SLURM_JOB_ID=41, SLURM_SCRIPT_CONTEXT="epilog_slurmctld", SLURM_TASK_PID=9, gpu="/dev/nvidia0")
    assert proc.select("41") == proc.select(gpu=True) == {"task"}


def test_descent_stops_at_daemons_and_at_other_jobs(proc):
    launcher = proc.add("launcher", SLURM_JOB_ID=41)
    proc.add("odd name", parent=launcher, name="a) Z 1 (b")
    proc.add("zombie", parent=launcher, state="Z")
    proc.add("nested job", parent=launcher, SLURM_JOB_ID=42)
    proc.add("someone's session", parent=proc.add("sshd", "sshd: x [priv]", parent=launcher))
    step = proc.add("step daemon", "slurmstepd: [41.extern]")
    proc.add("task", parent=step), proc.add("placeholder", "sleep\x00100000000", parent=step)
    proc.add("login", "-bash", terminal=34816, cgroup=f"{SCOPE}/job_41/step_extern")
    assert proc.select("41") == {"launcher", "odd name", "task"}


@pytest.mark.parametrize("name", ["nv-hostengine", "nv-fabricmanager", "nvidia-persistenced", "slurmd", "sshd"])
def test_daemons_are_spared_whatever_selects_them(proc, name):
    proc.add(name, f"/usr/bin/{name} train", name=name, gpu="/dev/nvidia0", SLURM_JOB_ID=41)
    assert proc.select("41") == proc.select(pattern="train") == proc.select(gpu=True) == set()
    assert len(proc.tracker.spared) == 1


def test_selectors_combine_with_and(proc):
    launcher = proc.add("launcher", "torchrun", SLURM_JOB_ID=41)
    rank = proc.add("rank", "python train.py", parent=launcher, gpu="/dev/nvidia3")
    proc.add("loader", "python -c spawn_main", parent=rank)
    proc.add("their rank", "python train.py", uid=1001, gpu="/dev/kfd", SLURM_JOB_ID=42)
    proc.add("monitor", "nvtop", gpu="/dev/nvidiactl")
    proc.add("editor", "vim", parent=proc.add("tmux", "tmux new python train.py", name="tmux: server"))
    proc.add("controller", "ansible-playbook -e triage_cleanup_pattern=train.py")
    assert proc.select(pattern="train.py") == proc.select(gpu=True) == {"rank", "loader", "their rank"}
    assert proc.select("41", pattern="train.py") == proc.select(gpu=True, user="1000") == {"rank", "loader"}
    assert proc.select("41", user="1001") == proc.select(pattern="torchrun", gpu=True) == set()


@pytest.mark.parametrize(
    ("squeue", "attempt", "ended"),
    [
        (None, None, {0, 1}),
        (None, 2, {0, 1, 2}),
        (None, 0, {0}),
        *((f"echo 41 {state} 2 41 N/A", None, {0, 1}) for state in ("RUNNING", "COMPLETING", "EXPEDITING")),
        *((f"echo 41 {state} 3 41 N/A", None, {0, 1, 2}) for state in ("PENDING", "COMPLETING")),
        ("echo 41 FAILED 2 41 N/A", None, {0, 1, 2}),
        ("echo 'Invalid job id specified' >&2; exit 1", None, {0, 1, 2}),
        ("echo 'Unable to contact slurm controller' >&2; exit 1", None, {0, 1}),
    ],
)
def test_a_requeued_jobs_newer_attempt_is_spared(proc, squeue, attempt, ended):
    if squeue:
        proc.squeue(squeue)
    for count in range(3):
        script = proc.add((count, "script"), SLURM_JOB_ID=41, **({"SLURM_RESTART_COUNT": count} if count else {}))
        proc.add((count, "child"), parent=script)
        proc.add((count, "orphan"), cgroup=f"{SCOPE}/job_41/step_0")
    expected = {(count, kind) for count in ended for kind in ("script", "child", "orphan")}
    assert proc.select("41", attempt=attempt) == expected


def test_what_joined_the_running_attempt_from_outside_has_no_count_and_is_spared(proc):
    proc.add("old", SLURM_JOB_ID=41)
    proc.add("srun --jobid", parent=proc.add("step daemon", "slurmstepd: [41.extern]"), SLURM_JOB_ID=41)
    proc.add("adopted over SSH", cgroup=f"{SCOPE}/job_41/step_extern", SLURM_JOB_ID=41)
    assert proc.select("41", attempt=0, running_again=True) == {"old"}
    assert proc.select("41", attempt=1) == {"old", "srun --jobid", "adopted over SSH"}


def test_an_old_sluid_does_not_select_the_running_attempt(proc):
    proc.squeue('[ "$3" = --jobs=41 ] && echo 41 RUNNING 1 41 N/A || echo Invalid job id >&2')
    proc.add("old", SLURM_JOB_ID=41, SLURM_JOB_SLUID=SLUID)
    proc.add("new", SLURM_JOB_ID=41, SLURM_JOB_SLUID="sEKNKTV3WPV600", SLURM_RESTART_COUNT=1)
    assert proc.select(SLUID) == {"old"}


def test_an_attempt_that_starts_meanwhile_is_spared(proc):
    proc.add("old", SLURM_JOB_ID=41)
    proc.select("41")
    proc.add("new", SLURM_JOB_ID=41, SLURM_RESTART_COUNT=1)
    late = proc.add("old one's late child", SLURM_JOB_ID=41)
    assert [process.pid for process in proc.tracker.look(proc.table)] == [late]


def test_a_process_whose_memory_blocks_is_found_by_descent_or_reported(proc, monkeypatch):
    monkeypatch.setattr(table, "_STALL", 0.3)
    child, stranger = proc.add("child", parent=proc.add("rank", SLURM_JOB_ID=41)), proc.add("stranger")
    for pid in (child, stranger):
        (proc.root / f"{pid}/environ").unlink()
        os.mkfifo(proc.root / f"{pid}/environ")
    guard = table.ProcessTable(str(proc.root))
    tracker = guard.call(lambda: Tracker(Selection("41")).find(guard))
    assert {proc.labels[pid] for pid, _ in tracker.selected} == {"rank", "child"}
    assert [gap.rpartition(": ")[2] for gap in tracker.gaps(guard)] == [f"{stranger} (python)"]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 99), st.sampled_from([None, None, "41", "411"])), max_size=12), st.randoms())
def test_any_tree_gives_the_processes_whose_nearest_id_is_the_jobs(family, random):
    pids = random.sample(range(FIRST_PID, FIRST_PID + 99), len(family))
    with tempfile.TemporaryDirectory() as root:
        proc, jobs = Proc(Path(root)), {1: None}
        for pid, (pick, job) in zip(pids, family, strict=True):
            parent = list(jobs)[pick % len(jobs)]
            proc.add(pid, pid=pid, parent=parent, start=5, **({"TRIAGE_JOB_ID": job} if job else {}))
            jobs[pid] = job or jobs[parent]
        assert proc.select("41") == {pid for pid, job in jobs.items() if job == "41"}


@pytest.mark.parametrize(
    ("selectors", "why"),
    [
        ({}, "nothing is selected"),
        ({"user": "ml", "pattern": "", "job_id": ""}, "a user alone"),
        *(({"user": "ml", "pattern": broad}, "almost any") for broad in (".", ".*", "^", "train|", r"\w+", " ")),
        ({"pattern": "train("}, "not a regular expression"),
        ({"pattern": "train[[:digit:]]"}, "POSIX class"),
    ],
)
def test_refuses_unsafe_selections(selectors, why):
    with pytest.raises(UnsafeSelection, match=why):
        Selection(**selectors).check()
