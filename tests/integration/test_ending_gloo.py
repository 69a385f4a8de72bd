"""Wherever we end a hung Gloo job, all its ranks are sampled first, and the verdict names the one that stalled."""

import importlib.util
import re
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests.conftest import require
from tests.lab import wait_for

from .launching import slurm_on
from .test_run_job import QUICK

SCRIPT = Path(__file__).with_name("stalling_job.py")
STALLS_AT = next(number for number, line in enumerate(SCRIPT.read_text().splitlines(), 1) if "as shard" in line)
CODE = f"stalling_job.py:{STALLS_AT} in load_batch"
PYTHON = f"{sys.executable} /shared/stalling_job.py"
RANK = f"RANK=$NODE_RANK WORLD_SIZE=$NNODES {PYTHON}"


@pytest.fixture
def lab(make_lab):
    require(None if importlib.util.find_spec("torch") else "these tests need PyTorch")
    lab = make_lab(2)
    shutil.copy(SCRIPT, lab.shared)
    return lab


def time_to_hang(lab):
    """However busy this machine is."""
    began = time.monotonic()
    lab.hosts[0].sh(f"{sys.executable} -c 'import torch'")
    return round(13 + 2 * (time.monotonic() - began))


def start_by_hand(lab):
    for rank, host in enumerate(lab.hosts):
        place = f"MASTER_ADDR={lab.hosts[0].address} MASTER_PORT=29500 RANK={rank} WORLD_SIZE=2 TRIAGE_JOB_ID=night"
        # As a batch script's error handler does, it complains of any ending.
        complaint = "trap 'echo \"OSError: [Errno 116] Stale file handle\"; exit 1' TERM"
        host.spawn(f"{place} exec sh -c {shlex.quote(f'{complaint}; {PYTHON} & wait')} >/scratch/train.log 2>&1")
    wait_for(lambda: lab.hosts[1].sh("ls /scratch/shard-*", check=False))


def assert_names_the_stalled_rank(play, verdict):
    found = [verdict[key] for key in ("outcome", "ranks", "origin", "code", "suspects")]
    assert found == ["hung", [1], ["node02"], CODE, []], play.output
    assert "py-spy" not in verdict["advice"]
    assert [fault["text"] for fault in play.report["faults"] if fault["role"] != "info"] == []


def assert_was_ended_as_hung(lab, play):
    (attempt,) = play.report["job"]["attempts"]
    assert play.status != 0 and (attempt["status"], attempt["offenders"]) == ("timeout", ["node02"]), play.output
    assert_names_the_stalled_rank(play, attempt["verdict"])
    assert not any(host.sh("pgrep -f stalling_job[.]py", check=False) for host in lab.hosts)


def test_a_silent_checkpoint_is_left_alone_and_the_hang_after_it_is_reported_and_ended(lab):
    play = lab.play("run_job", "--forks=1", job_command=f"{RANK} 15", job_stall_timeout=5, **QUICK)

    assert_was_ended_as_hung(lab, play)
    assert "step 39" in (play.bundle / "combined_traces/node_0/attempt_1/output.log").read_text()
    (said,) = re.findall(r"Attempt 1 has been hung for .*", play.output)
    assert "rank 1 (node02)" in said and CODE in said


@pytest.mark.parametrize("launcher", ["hosts", "slurm", "controller"])
def test_at_the_time_limit_no_rank_is_signalled_before_all_are_sampled(lab, launcher):
    command = RANK
    if launcher == "slurm":
        slurm_on(lab)
        lab.write_inventory(node02="ansible_user=stranger")
    elif launcher == "controller":
        passed_on = " ".join(f"{name}=${name}" for name in ("TRIAGE_JOB_ID", "MASTER_ADDR", "MASTER_PORT"))
        remote = f'ssh $host "{passed_on} RANK=$((rank)) WORLD_SIZE=2 {PYTHON}"'
        command = f"for host in ${{TRIAGE_NODES//,/ }}; do {remote} & : $((rank++)); done; wait"

    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        given = QUICK | {"launch_dir": folder, "launcher": launcher, "job_timeout": time_to_hang(lab)}
        play = lab.play("run_job", "--forks=1", job_command=command, **given)

    assert_was_ended_as_hung(lab, play)


def test_cleanup_samples_every_host_before_it_signals_one(lab):
    start_by_hand(lab)
    time.sleep(5)

    play = lab.play("cleanup", "--forks=1", job_id="night")

    assert_names_the_stalled_rank(play, play.report["verdict"])
    stacks = [[one["stack"] for one in entry["killed"] if "stack" in one] for entry in play.report["cleanup"].values()]
    assert "all_reduce (" in stacks[0][0] and f"load_batch (stalling_job.py:{STALLS_AT})" in stacks[1][0]


def test_what_postmortems_clean_up_made_the_job_print_is_no_evidence_then_or_later(lab):
    start_by_hand(lab)
    time.sleep(5)

    play = lab.play("postmortem", job_id="night", logs="/scratch/train.log", cleanup=True, kernel_log=False)

    assert any("Stale file handle" in log.read_text() for log in play.bundle.rglob("train*.log*"))
    assert_names_the_stalled_rank(play, play.report["verdict"])
    assert all(any("stack" in one for one in entry["killed"]) for entry in play.report["cleanup"].values())
    later = lab.play("analyze", source=str(play.bundle), since="1h")
    assert_names_the_stalled_rank(later, later.report["verdict"])
