"""Nodes that allow no SSH, reached through the running job by its unprivileged owner."""

import json
import os
import random
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.conftest import require
from tests.lab import ROOT
from tests.lab.cluster import USERS, Lab, wait_for
from tests.lab.slurm import start_slurm, why_no_slurm

UID = USERS["plain"]
# What a shell inside another job passes on.
INHERITED = {"SLURM_JOB_ID": "999", "SLURM_NTASKS": "64", "SLURM_LABELIO": "1", "SRUN_CPUS_PER_TASK": "99"}


class Owner:
    """The user `plain`, on the lab's controller."""

    def __init__(self, slurm):
        self.slurm, self.lab = slurm, slurm.lab
        self.home, self._runs = self.lab.dir / "owner", 0
        self.home.mkdir()
        os.chown(self.home, UID, UID)

    def popen(self, *argv, **env):
        become = ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
        own = {"HOME": str(self.home), "ANSIBLE_SSH_CONTROL_PATH_DIR": str(self.home / "control")}
        return self.lab.popen([*become, *argv], env=own | env)

    def submit(self, options, script="srun sleep 600"):
        words = ["sbatch", "--parsable", "--chdir=/shared", *shlex.split(options), f"--wrap={script}"]
        job = self.popen(*words).communicate()[0].strip()
        self.slurm.wait_for_state(job, "RUNNING")
        return job

    def start(self, job, *arguments, **variables):
        self._runs += 1
        variables = {"job_id": job, "output_dir": str(self.home), "run_id": f"run{self._runs}", **variables}
        extra = json.dumps({f"triage_{name}": value for name, value in variables.items()})
        process = self.popen("ansible-playbook", "playbooks/postmortem.yml", "-e", extra, *arguments, **INHERITED)
        process.bundle = self.home / variables["run_id"]
        return process

    def postmortem(self, job, *arguments, **variables):
        return self.lab.finish(self.start(job, *arguments, **variables))

    def own_steps(self):
        return self.lab.head.sh("squeue --steps --noheader --format=%j").split().count("gpuops.triage")


def open_to_everyone(lab, folders):
    """On the lab's controller alone, since these may lie under root's home."""
    closed = {parent for folder in folders for parent in folder.parents if not parent.stat().st_mode & 1}
    commands = [f"mount --mkdir --bind {folder} {lab.dir}/kept/{number}" for number, folder in enumerate(folders)]
    commands += [f"mount --mkdir -t tmpfs -o mode=755 tmpfs {parent}" for parent in sorted(closed)]
    commands += [f"mount --mkdir --bind {lab.dir}/kept/{number} {folder}" for number, folder in enumerate(folders)]
    lab.head.sh(" && ".join(commands))


@pytest.fixture(scope="module")
def cluster():
    require(why_no_slurm())
    with Lab(3) as lab:
        for name in ("passwd", "group"):
            lab.head.sh(f"mount --bind {lab.dir}/etc/{name} /etc/{name}")
        open_to_everyone(lab, [ROOT, Path(sys.prefix), Path(sys.base_prefix)])
        config = ["SelectTypeParameters=CR_CPU_Memory", "SlurmdTimeout=300", "MaxStepCount=60", "MessageTimeout=3"]
        # Only the backfill scheduler starts heterogeneous jobs.
        config.append("SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=1")
        nodes = {host.name: "RealMemory=1000 Gres=gpu:1" for host in lab.hosts}
        slurm = start_slurm(lab, [*config, "GresTypes=gpu"], nodes, {"gres.conf": "Name=gpu File=/dev/zero"})
        # node02 keeps its sshd, for which the owner has no key.
        lab.hosts[0].stop_sshd()
        lab.hosts[2].sh("nft 'add table ip site; add chain ip site in { type filter hook input priority 0; }'")
        lab.hosts[2].sh("nft add rule ip site in tcp dport 22 counter drop")
        yield Owner(slurm)


@pytest.fixture
def owner(cluster):
    yield cluster
    cluster.slurm.reset()


def test_postmortem_goes_through_a_job_that_has_taken_everything(owner, fast_path):
    trace = random.Random(1).randbytes(3 << 20)
    owner.lab.hosts[0].write("/scratch/run/rank0.pt.trace.json.gz", trace)
    job = owner.submit(
        "--nodes=3 --exclusive --mem=1000 --gres=gpu:1", "echo step 1; srun --ntasks=24 --exact sleep 600"
    )

    play = owner.postmortem(job, paths="/scratch/run", fast_path=fast_path, cleanup=fast_path, nccl_ras=True)

    assert "Note: Reached through srun, since SSH failed: node[01-03] (" in play.output
    assert "Note: NCCL's RAS port was not asked" in play.output
    assert [path.read_bytes() == trace for path in play.bundle.glob("**/*.json.gz")] == [True]
    assert (play.report["verdict"]["suspects"], play.report["evidence"]["logs_read"]) == ([], 1)
    for host in play.report["hosts"].values():
        assert ("end the job with scancel" in host["reason"]) == fast_path
        assert host["status"] in ("ok", "partial")
    record = owner.lab.head.sh(f"scontrol --details show job {job}")
    assert "JobState=RUNNING" in record and "DerivedExitCode=0:0" in record
    assert (owner.lab.shared / f"slurm-{job}.out").read_text() == "step 1\n"
    wait_for(lambda: owner.own_steps() == 0, 10)


def test_only_a_node_that_neither_reaches_is_dead(owner):
    job = owner.submit("--nodes=3")
    wait_for(lambda: f"{job}.0" in owner.lab.head.sh("squeue --steps"))
    owner.lab.hosts[2].cut()
    try:
        hosts = owner.postmortem(job, timeout=5).report["hosts"]
    finally:
        owner.lab.hosts[2].mend()
    assert hosts["node01"]["status"] in ("ok", "partial")
    assert hosts["node03"]["status"] == "unreachable" and "; srun: " in hosts["node03"]["reason"]
    assert not hosts["node03"].get("route_problem")
    wait_for(lambda: owner.own_steps() == 0, 30)
    assert owner.lab.head.sh("squeue --noheader --format=%T").split() == ["RUNNING"]


def test_a_job_that_is_out_of_steps_accuses_nobody(owner):
    job = owner.submit(
        "--nodelist=node01", "for i in $(seq 60); do srun --overlap true & done; wait; echo ok; sleep 600"
    )
    log = owner.lab.shared / f"slurm-{job}.out"
    wait_for(lambda: log.exists() and "ok" in log.read_text())
    report = owner.postmortem(job).report
    assert report["hosts"]["node01"]["route_problem"] and "Step limit" in report["hosts"]["node01"]["reason"]
    assert report["verdict"]["suspects"] == []


def test_a_silent_step_is_given_up_and_ended(owner):
    owner.lab.hosts[0].write("/scratch/python", "#!/bin/sh\nexec sleep 601\n", 0o755)
    owner.submit("--nodelist=node01 --array=5")
    job = owner.lab.head.sh("squeue --noheader --format=%i").strip()
    play = owner.postmortem(
        job, "-c", "gpuops.triage.srun", "-e", "ansible_python_interpreter=/scratch/python", timeout=2
    )
    host = play.report["hosts"]["node01"]
    assert (host["status"], host["route_problem"], host["reason"]) == ("timeout", True, "srun: no progress for 2 s")
    wait_for(lambda: owner.own_steps() == 0, 20)
    assert "sleep 601" not in owner.lab.hosts[0].sh("ps -eo args")

    interrupted = owner.start(job, "-e", "ansible_python_interpreter=/scratch/python")
    wait_for(lambda: "sleep 601" in owner.lab.hosts[0].sh("ps -eo args"))
    os.killpg(interrupted.pid, signal.SIGINT)
    owner.lab.finish(interrupted)
    wait_for(lambda: owner.own_steps() == 0, 20)
    owner.slurm.wait_for_state(job, "RUNNING")


def test_any_module_works_in_each_component_of_a_heterogeneous_job(owner):
    job = owner.submit("--nodelist=node01 --mem=10 : --nodelist=node02 --mem=10", "sleep 600")
    (source := owner.home / "source").write_bytes(random.Random(2).randbytes(200_000))
    tasks = [
        {"copy": {"src": str(source), "dest": "~/a 'copy'"}},
        {"fetch": {"src": "~/a 'copy'", "dest": f"{owner.home}/{{{{ inventory_hostname }}}}", "flat": True}},
        {"raw": "hostname; env; exit 3", "register": "ran", "failed_when": False},
        {"assert": {"that": ["ran.rc == 3", "ran.stdout_lines[0] == inventory_hostname", "'SLURM' not in ran.stdout"]}},
    ]
    (playbook := owner.home / "play.yml").write_text(
        json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}])
    )
    connection = ["-i", owner.lab.inventory, "-c", "gpuops.triage.srun", "-e", f"ansible_srun_job_id={job}"]

    output = owner.popen("ansible-playbook", playbook, *connection, **INHERITED).communicate()[0]

    assert output.count("ok=4") == 2, output
    assert f"node03 is not a node of a running job {job}" in output
    assert (owner.home / "node01").read_bytes() == (owner.home / "node02").read_bytes() == source.read_bytes()
    assert owner.lab.head.sh(f"scontrol --details show job {job}").count("DerivedExitCode=0:0") == 2


def test_another_users_job_is_not_entered(owner):
    job = owner.slurm.submit("sleep 600", "--nodelist=node01")
    owner.slurm.wait_for_state(job, "RUNNING")
    host = owner.postmortem(job).report["hosts"]["node01"]
    assert host["status"] == "unreachable" and host["reason"].endswith("Connection refused")
    assert not host.get("route_problem")


def test_a_hung_job_is_looked_at_and_its_ras_port_asked(owner):
    for path in ("integration/ras_rank.py", "unit/stacks/ras_server.py"):
        shutil.copy(ROOT / "tests" / path, owner.lab.shared)
    job = owner.submit("--nodelist=node01,node02 --ntasks-per-node=2", "srun /usr/bin/python3 /shared/ras_rank.py")
    wait_for(lambda: len(list(owner.lab.shared.glob("reply?"))) == 4)

    play = owner.postmortem(job, nccl_ras=True)

    verdict = play.report["verdict"]
    assert (verdict["outcome"], verdict["ranks"], verdict["suspects"]) == ("hung", [1], [])
    assert "rank 1 (node01) is behind in AllReduce (30 launched, against 31)" in verdict["headline"]
    assert sum(group["processes"] for group in play.report["stacks"]["groups"]) == 4
    assert owner.lab.play("analyze", source=str(play.bundle), inventory=False).report["verdict"] == verdict
    assert (owner.lab.shared / "asked").read_text().count("STATUS") == 2
