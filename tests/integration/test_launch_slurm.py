import os
import re
import signal
from pathlib import Path

from ansible_collections.gpuops.triage.plugins.module_utils.supervisor import store
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.model import Launch, SlurmOptions

from tests.lab import wait_for
from tests.soak import machines

from . import launching
from .launching import finish, interrupt, plan, run, running, slurm_on, start

cluster, slurm = launching.cluster, launching.slurm


def job_named(lab, name):
    return wait_for(lambda: lab.head.sh(f"squeue --noheader --name={name} --format=%i").strip())


def test_outcomes_logs_and_options_through_srun(slurm):
    lab = slurm.lab
    bystander = slurm.submit("sleep 500", "--nodelist=node03")
    tell = 'echo "$TRIAGE_HOST $NODE_RANK/$NNODES $MASTER_ADDR $SLURM_CPUS_PER_TASK $SLURM_JOB_PARTITION"'
    dumper = "mkfifo $TRIAGE_LAUNCH_DIR/p0.pipe; read <$TRIAGE_LAUNCH_DIR/p0.pipe; echo asked to dump"
    pipes = 'export TORCH_NCCL_DEBUG_INFO_PIPE_FILE="$TRIAGE_LAUNCH_DIR/p"'
    current = plan(
        lab,
        [
            Launch("good", f"{tell}; echo to stderr >&2", ["node02", "node01"], 60),
            Launch("bad", "[ $NODE_RANK = 1 ] && exit 7; sleep 600", ["node03", "node04"], 60, dump_time=0),
            Launch(
                "hung", f"(setsid sleep 600 >&- 2>&- &); trap '' TERM; {dumper}; sleep 600", ["node05"], 1, setup=pipes
            ),
        ],
        launcher="slurm",
        slurm=SlurmOptions(partition="gpu", cpus_per_task=2, arguments=["--comment=ours"]),
    )

    good, bad, hung = run(lab, current).values()

    assert (good.status, bad.status, hung.status) == ("pass", "fail", "time_limit")
    assert Path(good.members["node01"].log).read_text() == "node01 1/2 node02 2 gpu\nto stderr\n"
    assert (bad.first_failed, bad.exit_status) == ("node04", 7)
    assert "asked to dump" in Path(hung.log).read_text()
    assert not (good.not_ended or bad.not_ended or hung.not_ended)
    assert not any(running(host, "sleep 600") for host in lab.hosts)
    shown = lab.head.sh(f"scontrol show job {good.slurm_job_id}")
    assert "Comment=ours" in shown and "TimeLimit=00:02:00" in shown
    assert lab.head.sh("squeue --noheader --format='%i %T'").split() == [bystander, "RUNNING"]


def test_the_queue_is_not_run_time_and_outlasts_ctrl_c(slurm):
    lab = slurm.lab
    first, second = (slurm.submit("sleep 500", f"--exclusive --nodelist={name}") for name in ("node01", "node02"))
    slurm.wait_for_state(second, "RUNNING")
    patient = plan(lab, [Launch("patient", "sleep 0.5", ["node01"], 2)], launcher="slurm")
    hasty = plan(lab, [Launch("hasty", "true", ["node02"], 2)], launcher="slurm", slurm=SlurmOptions(queue_timeout=3))
    process = start(lab, patient)
    queued = job_named(lab, patient.job_id(patient.launches[0]))
    interrupt(process)

    outcome = run(lab, hasty)["hasty"]
    assert outcome.status == "launcher_error"
    assert re.fullmatch(r"still in Slurm's queue after 3 s \((Resources|Priority)\)", outcome.reason)
    assert sorted(lab.head.sh("squeue --noheader --format=%i").split()) == sorted([first, second, queued])

    lab.head.sh(f"scancel {first}")
    outcome = run(lab, patient)["patient"]
    assert (outcome.status, outcome.slurm_job_id) == ("pass", queued)


def test_the_job_of_a_killed_srun_is_cancelled_whatever_the_users_profile_sets(slurm, monkeypatch):
    lab = slurm.lab
    bystander = slurm.submit("sleep 500", "--nodelist=node01")
    current = plan(lab, [Launch("orphan", "sleep 600", ["node01", "node02"], 0)], launcher="slurm")
    with monkeypatch.context() as profile:
        profile.setenv("SQUEUE_PARTITION", "urgent")
        profile.setenv("SCANCEL_PARTITION", "urgent")
        profile.setenv("SLURM_STDOUTMODE", "/dev/null")
        process = start(lab, current)
    wait_for(lambda: (store.load(f"{current.folder}/orphan/state.json") or {}).get("started"))
    wait_for(lambda: running(lab.hosts[0], "sleep 600") and running(lab.hosts[1], "sleep 600"))

    ours = [each for each in machines.processes(lab.head) if re.search("launch.detached|^srun ", each.command)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for each in ours:
            os.kill(each.pid, number)

    outcome = finish(lab, current, process)[0]["orphan"]
    assert (outcome.status, outcome.reason, outcome.not_ended) == ("launcher_error", "its supervisor was killed", {})
    assert not any(running(host, "sleep 600") for host in lab.hosts)
    assert lab.head.sh("squeue --noheader --format=%i").split() == [bystander]


def test_what_slurm_does_to_a_job_is_not_the_commands_failure_and_a_dead_node_is_noticed_before_slurm_does(make_lab):
    slurm = slurm_on(lab := make_lab(7))
    members = {"preempted": ["node01"], "cancelled": ["node02"], "failed": ["node03", "node04"], "late": ["node05"]}
    members["cut"] = ["node06", "node07"]
    current = plan(lab, [Launch(name, "sleep 600", hosts, 0) for name, hosts in members.items()], launcher="slurm")
    refused = plan(lab, [Launch("refused", "true", ["node01"], 0)], launcher="slurm", slurm=SlurmOptions("nowhere"))
    process = start(lab, current)
    wait_for(lambda: all(running(host, "sleep 600") for host in lab.hosts))
    jobs = {launch.id: job_named(lab, current.job_id(launch)) for launch in current.launches}

    slurm.submit("true", "--partition=urgent --exclusive --nodelist=node01")
    lab.head.sh(f"scancel {jobs['cancelled']}; scontrol update JobId={jobs['late']} EndTime=now+1")
    slurm.fail_node(lab.hosts[3])
    lab.hosts[6].cut()

    outcome = run(lab, refused)["refused"]
    assert outcome.status == "launcher_error" and "nvalid partition" in outcome.reason
    outcomes, _ = finish(lab, current, process)
    assert {name: (outcome.status, outcome.slurm_state, outcome.lost) for name, outcome in outcomes.items()} == {
        "preempted": ("launcher_error", "PREEMPTED", []),
        "cancelled": ("launcher_error", "CANCELLED", []),
        "failed": ("node_lost", "NODE_FAIL", ["node04"]),
        "late": ("time_limit", "TIMEOUT", []),
        "cut": ("node_lost", None, ["node07"]),
    }
    assert [name for outcome in outcomes.values() for name in outcome.not_ended] == ["node07"]
    assert not running(lab.hosts[5], "sleep 600")


def test_inside_an_allocation_only_the_step_is_ended(slurm, monkeypatch):
    lab = slurm.lab
    allocation = slurm.submit("sleep 500", "--nodelist=node01,node02")
    slurm.wait_for_state(allocation, "RUNNING")
    monkeypatch.setenv("SLURM_JOB_ID", allocation)
    current = plan(lab, [Launch("step", "trap '' TERM; sleep 600", ["node01", "node02"], 1)], launcher="slurm")

    outcome = run(lab, current)["step"]

    assert (outcome.status, outcome.not_ended) == ("time_limit", {})
    assert not any(running(host, "sleep 600") for host in lab.hosts)
    assert lab.head.sh("squeue --noheader --format='%i %T'").split() == [allocation, "RUNNING"]
