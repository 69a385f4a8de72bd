"""Verdicts on live Gloo jobs, hung and healthy: python -m benchmarks.live_verdicts [--keep FOLDER] [KIND...].

Hung jobs go through `postmortem` on a lab of two hosts. Healthy ones are looked at directly, ten times each.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ansible_collections.gpuops.triage.plugins.module_utils.live.jobs import find_jobs
from ansible_collections.gpuops.triage.plugins.module_utils.live.look import BY_ID
from ansible_collections.gpuops.triage.plugins.module_utils.live.taking import take_look

from benchmarks import hang_kinds
from benchmarks.hang_kinds import KINDS
from tests.lab import Lab, wait_for
from tests.unit.stacks.support import bundle_of, verdict_of

LOOKS_A_JOB, SECONDS_BETWEEN_LOOKS, PLAYS_AT_ONCE = 10, 10, 7
FIRST_PORT = 23400
TARGET = 0.95


def start_jobs(lab: Lab, names: list[str]) -> None:
    shutil.copy(hang_kinds.__file__, lab.shared / "train.py")
    common = "cd /shared; export OMP_NUM_THREADS=1 GLOO_SOCKET_IFNAME=eth0 MASTER_ADDR=node01; unset PYTHONUNBUFFERED;"
    plans: list[list[dict[str, str]]] = [[] for _ in lab.hosts]
    for port, name in enumerate(names, FIRST_PORT):
        kind = KINDS[name]
        python = f"{common} export TRIAGE_JOB_ID={name} MASTER_PORT={port}; exec >>{name}.log 2>&1 {sys.executable}"
        if kind.launcher == "torchrun":
            options = f"--nproc-per-node={kind.ranks} --master-addr=node01 --master-port={port}"
            lab.hosts[0].spawn(f"{python} -m torch.distributed.run {options} train.py rank {name}")
        elif kind.launcher == "spawn":
            lab.hosts[0].spawn(f"{python} train.py spawn {name}")
        elif kind.place == "before_init":
            # A forked process with no process group is rightly taken for a loader's worker.
            for rank in range(kind.ranks):
                host = lab.hosts[rank * len(plans) // kind.ranks]
                host.spawn(f"export RANK={rank} WORLD_SIZE={kind.ranks}; {python} train.py rank {name}")
        else:
            job = {"TRIAGE_JOB_ID": name, "MASTER_PORT": str(port), "WORLD_SIZE": str(kind.ranks)}
            for rank in range(kind.ranks):
                plans[rank * len(plans) // kind.ranks].append(job | {"RANK": str(rank)})
    room = f"TRIAGE_JOB_ID={'x' * 40} MASTER_PORT=00000 WORLD_SIZE=0 RANK=0"
    for host, plan in zip(lab.hosts, plans, strict=True):
        (lab.shared / f"{host.name}.json").write_text(json.dumps(plan))
        host.spawn(f"{common} {room} exec {sys.executable} train.py fork {host.name}.json")
    wait_for(lambda: all((lab.shared / f"{name}.log").exists() for name in names), 300)


def grade(name: str, verdict: dict[str, Any]) -> str:
    kind = KINDS[name]
    if set(verdict["ranks"]) - {kind.odd_rank}:
        return "WRONG RANK"
    # After spawn, nothing outside a process tells its rank.
    has_rank = verdict["ranks"] or kind.launcher == "spawn"
    has_function = not kind.functions or verdict["code"].partition(" in ")[2] in kind.functions
    return "right" if verdict["outcome"] == "hung" and has_rank and has_function else "missed"


def play_on_hung(lab: Lab, name: str, keep: Path) -> str:
    process = lab.start("postmortem", job_id=name, run_id=name, output_dir=str(keep))
    process.communicate()
    verdict = json.loads((process.bundle / "report.json").read_text())["verdict"]
    result = grade(name, verdict)
    print(f"{result:10} {name}: {verdict['outcome']}: {verdict['headline']}", flush=True)
    return result


def look_at_healthy(name: str, log: Path, keep: Path) -> list[str]:
    """Each look is judged together with the one before it, as when the playbook looks again."""
    looks, outcomes = [], []
    for number in range(LOOKS_A_JOB):
        time.sleep(SECONDS_BETWEEN_LOOKS)
        ranks = [rank for job in find_jobs(name).jobs for rank in job.ranks]
        assert len(ranks) == KINDS[name].ranks, f"{name} has {len(ranks)} ranks: {log.read_text()[-2000:]}"
        looks.append(take_look(ranks, f"job {name}", BY_ID))
        (folder := keep / f"{name}-{number}").mkdir()
        bundle = bundle_of(folder, {"node01": looks[-2:]}, {"node01": log.read_text()}, log.stat().st_mtime)
        outcomes.append((verdict := verdict_of(bundle)).outcome)
    print(f"{outcomes.count('hung')} hung     {name}: {verdict.outcome}: {verdict.headline}", flush=True)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--keep", type=Path, help="a new folder for the bundles")
    parser.add_argument("--age", type=float, default=60, help="seconds from the jobs' start to the first playbook")
    arguments = parser.parse_args()
    if unknown := set(arguments.kinds) - set(KINDS):
        parser.error(f"no such kind: {', '.join(unknown)}; there are {', '.join(KINDS)}")
    hung = [name for name in arguments.kinds if KINDS[name].functions is not None]
    healthy = [name for name in arguments.kinds if name not in hung]
    with tempfile.TemporaryDirectory() as scratch, Lab(2) as lab, ProcessPoolExecutor(len(healthy) or 1) as lookers:
        (keep := (arguments.keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        start_jobs(lab, arguments.kinds)
        looking = [lookers.submit(look_at_healthy, name, lab.shared / f"{name}.log", keep) for name in healthy]
        time.sleep(arguments.age)
        with ThreadPoolExecutor(PLAYS_AT_ONCE) as players:
            grades = list(players.map(lambda name: play_on_hung(lab, name, keep), hung))
        outcomes = [outcome for job in looking for outcome in job.result()]
    right, wrong, alarms = grades.count("right"), grades.count("WRONG RANK"), outcomes.count("hung")
    print(f"hung jobs: {right} of {len(grades)} right, {wrong} with a wrong rank")
    print(f"healthy jobs: called hung in {alarms} of {len(outcomes)} looks")
    sys.exit(bool(wrong or alarms or right < TARGET * len(grades)))


if __name__ == "__main__":
    main()
