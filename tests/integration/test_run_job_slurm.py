"""run_job.yml through a real Slurm."""

import pytest

from tests.lab import wait_for

from . import launching
from .launching import running
from .test_run_job import DEVICE_FAULT, QUICK, attempts, job

cluster, slurm = launching.cluster, launching.slurm


def test_suspects_become_exclude_even_where_no_login_is_allowed(slurm):
    lab = slurm.lab
    lab.head.sh("scontrol update NodeName=node01 State=DRAIN Reason=maintenance")
    lab.write_inventory(**{host.name: "ansible_user=stranger" for host in lab.hosts})
    command = f"[ -e $TRIAGE_LAUNCH_DIR/triage_recorder.py ] || exit 9; {job(node03=DEVICE_FAULT)}"

    play = lab.play("run_job", job_command=command, job_nodes=2, launcher="slurm", slurm_args="--comment=ours", **QUICK)

    assert attempts(play) == [(["node02", "node03"], "failed", "node"), (["node02", "node04"], "completed", "none")]
    shown = lab.head.sh(f"scontrol show job {play.report['job']['attempts'][1]['slurm_job_id']}")
    assert "ExcNodeList=node03" in shown and "Comment=ours" in shown
    assert play.status == 0


@pytest.mark.parametrize("launcher", ["hosts", "slurm"])
def test_a_job_that_the_command_submitted_survives_and_the_commands_own_leftover_does_not(slurm, launcher):
    lab, host = slurm.lab, slurm.lab.hosts[0]
    submit = "sbatch --chdir=/shared --nodelist=node01 --wrap='env -u SLURM_JOB_ID -u SLURM_JOBID sleep 601'"
    command = f"setsid -f sleep 602 >/dev/null 2>&1; {submit}; until pgrep -xf 'sleep 601'; do sleep 0.1; done; exit 1"

    play = lab.play("run_job", job_command=command, job_nodes=1, launcher=launcher, job_timeout=60, **QUICK)

    assert play.report["job"]["status"] == "failed"
    assert running(host, "sleep 601") and not running(host, "sleep 602")
    spared = {one["command"]: one["reason"] for one in play.report["cleanup"]["node01"]["spared"]}
    assert spared["sleep 601"] == "belongs to another scheduler job"


def test_node_fail_is_retried_and_preemption_is_the_schedulers(slurm):
    lab = slurm.lab
    process = lab.start("run_job", job_command="sleep 600", job_nodes=2, job_retries=2, launcher="slurm", **QUICK)
    wait_for(lambda: running(lab.hosts[0], "sleep 600") and running(lab.hosts[1], "sleep 600"))
    slurm.fail_node(lab.hosts[1])
    wait_for(lambda: running(lab.hosts[2], "sleep 600"), timeout=120)
    slurm.submit("true", "--partition=urgent --exclusive --nodelist=node01")

    play = lab.finish(process)

    assert attempts(play) == [(["node01", "node02"], "failed", "node"), (["node01", "node03"], "failed", "scheduler")]
    assert play.report["job"]["attempts"][1]["verdict"]["action"] == "retry"
    assert play.report["verdict"]["suspects"] == ["node02"]
