"""A look at 16 lab hosts beside `clush` with an installed py-spy, and what a look costs a running job. Needs root."""

from __future__ import annotations

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from ansible_collections.gpuops.triage.plugins.module_utils.live.jobs import find_jobs
from ansible_collections.gpuops.triage.plugins.module_utils.live.look import BY_ID
from ansible_collections.gpuops.triage.plugins.module_utils.live.taking import USUAL_SECONDS, take_look

from tests.lab import ROOT, Lab
from tests.lab.cluster import wait_for

PY_SPY = Path(sys.executable).with_name("py-spy")
# Long enough for one look to settle that the job hangs.
STILL_FOR = 30
# A rank whose stack never stands still. It prints when each step ended, and how long it has queued for a core.
TRAINING = """
import time
def layer(depth):
    return sum(range(2000)) + (layer(depth - 1) if depth else 0)
while True:
    for _ in range(10):
        layer(30)
    with open("/proc/self/schedstat") as counters:
        print(time.time(), int(counters.read().split()[1]) / 1e9, flush=True)
"""
# PyTorch itself would not fit into memory 128 times.
COLLECTIVE = """
import threading
def all_reduce():
    threading.Event().wait()
"""
WAITING = """
import os, stand_in, torch.distributed
stand_in.group()
for step in range(20):
    print(f"step {step} loss 0.5", flush=True)
if os.environ["RANK"] == "1":
    stand_in.open_shard()
torch.distributed.all_reduce()
"""


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def beside_clush(hosts: int, ranks: int, repeats: int) -> None:
    with Lab(hosts) as lab:
        shutil.copy(ROOT / "tests/unit/live/stand_in.py", lab.shared)
        os.mkfifo(lab.shared / "fifo")
        (lab.shared / "torch/distributed").mkdir(parents=True)
        (lab.shared / "torch/distributed/__init__.py").write_text(COLLECTIVE)
        (lab.shared / "train.py").write_text(WAITING)
        for number, host in enumerate(lab.hosts):
            job = (
                f"SHARD=/shared/fifo TRIAGE_JOB_ID=hung WORLD_SIZE={hosts * ranks} MASTER_ADDR=node01 MASTER_PORT=29500"
            )
            numbers = " ".join(str(number * ranks + local) for local in range(ranks))
            host.spawn(f"for rank in {numbers}; do {job} RANK=$rank /usr/bin/python3 /shared/train.py & done >/tmp/log")
            wait_for(lambda host=host: host.sh("cat /tmp/log", check=False).count("step 19") == ranks)
        dump = "pgrep -f '^/usr/bin/python3 /shared' | xargs -n 1 /usr/local/sbin/py-spy dump --nonblocking --pid"

        def clush() -> None:
            """Two samples, the fewest that tell a hang from work."""
            for _ in range(2):
                process = lab.popen(["clush", "-S", "-w", ",".join(host.name for host in lab.hosts), dump])
                assert process.communicate()[0].count("<module> (train.py") == hosts * ranks

        def play(sample_time: float) -> None:
            variables = {"job_id": "hung", "logs": "/tmp/log", "kernel_log": False, "sample_time": sample_time}
            # Like clush, each run opens its own connections.
            connections = {"ANSIBLE_SSH_CONTROL_PATH_DIR": tempfile.mkdtemp(dir=lab.dir)}
            process = lab.start("postmortem", env=connections, **variables)
            output = process.communicate()[0]
            assert process.returncode == 0 and "Looking again" not in output, output
            assert ("rank 1 (node01)" in output) == bool(sample_time), output

        def median(work: Callable[[], None]) -> float:
            return statistics.median(seconds_of(work) for _ in range(repeats))

        time.sleep(STILL_FOR)
        rows = {"postmortem without a look": median(lambda: play(0))}
        rows["postmortem, py-spy sent"] = median(lambda: play(USUAL_SECONDS)) - USUAL_SECONDS
        rows["the look alone"] = rows["postmortem, py-spy sent"] - rows["postmortem without a look"]
        for host in lab.hosts:
            host.write("/usr/local/sbin/py-spy", PY_SPY.read_bytes(), 0o755)
        baseline = median(clush)
    print(f"{hosts} hosts with {ranks} ranks each, median of {repeats}, the pause aside; the target is at most 3x")
    print(f"{'clush and py-spy, twice':28}{baseline:5.1f} s")
    for name, seconds in rows.items():
        print(f"{name:28}{seconds:5.1f} s {seconds / baseline:5.2f}x")


def cost_to_a_job(repeats: int) -> None:
    """The job has a core to itself, as a rank has. Its steps during looks are compared with those between them."""
    job_id, cores = uuid.uuid4().hex, sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryFile("w+") as output:
        job = subprocess.Popen([sys.executable, "-c", TRAINING], env={"TRIAGE_JOB_ID": job_id}, stdout=output)
        os.sched_setaffinity(job.pid, cores[:1])
        os.sched_setaffinity(0, cores[1:])
        try:
            time.sleep(1)
            program, turns = PY_SPY.read_bytes(), []
            for _ in range(repeats):
                began = time.time()
                look = take_look(find_jobs(job_id).jobs[0].ranks, "", BY_ID, USUAL_SECONDS, program)
                assert not look.processes[0].no_stacks
                ended = time.time()
                time.sleep(USUAL_SECONDS)
                turns.append((began, ended, time.time()))
        finally:
            job.kill()
            job.wait()
            os.sched_setaffinity(0, cores)
        output.seek(0)
        steps = [tuple(map(float, line.split())) for line in output]

    def pace(start: float, end: float) -> float:
        """Without the time for which other programs had its core."""
        within = [ended - queued for ended, queued in steps if start <= ended <= end]
        return statistics.fmean(later - earlier for earlier, later in itertools.pairwise(within))

    slower = [100 * (pace(began, ended) / pace(ended, rested) - 1) for began, ended, rested in turns]
    spread = f"from {min(slower):+.1f}% to {max(slower):+.1f}%"
    print(f"A step during a look takes {statistics.median(slower):+.2f}% (median of {repeats}, {spread}); target 1%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=16)
    parser.add_argument("--ranks", type=int, default=8, help="on each host")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    beside_clush(given.hosts, given.ranks, given.repeats)
    cost_to_a_job(3 * given.repeats)


if __name__ == "__main__":
    main()
