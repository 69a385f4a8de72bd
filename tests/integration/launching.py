"""Runs the role _launch alone, on a round that a test has planned."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.model import Options
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.round import Round

from tests.conftest import require
from tests.lab import ROOT, Lab, wait_for
from tests.lab.slurm import start_slurm, why_no_slurm


def slurm_on(lab):
    """With a partition `urgent` that preempts, and too patient to notice a dead node by itself."""
    require(why_no_slurm())
    preemption = ["PreemptType=preempt/partition_prio", "PreemptMode=CANCEL"]
    return start_slurm(lab, [*preemption, "PartitionName=urgent Nodes=ALL PriorityTier=9", "SlurmdTimeout=300"])


@pytest.fixture(scope="module")
def cluster():
    require(why_no_slurm())
    with Lab(5) as lab:
        yield slurm_on(lab)


@pytest.fixture
def slurm(cluster):
    """One for a module's tests, which must leave its hosts running."""
    yield cluster
    cluster.reset()
    cluster.lab.write_inventory()


def plan(lab, launches, **options):
    folder = lab.dir / f"round{len(list(lab.dir.glob('round*')))}"
    return Round.create(folder, launches, Options(**{"directory": "/scratch", "grace": 1, "silence": 5} | options))


def start(lab, current, *arguments):
    plays = [
        {"import_playbook": str(ROOT / "playbooks/tasks/start.yml"), "vars": {"__triage_task": "scrape_faults"}},
        {
            "hosts": "all",
            "gather_facts": False,
            "vars": {"ansible_pipelining": True, "__launch_folder": str(current.folder)},
            "tasks": [{"include_role": {"name": "gpuops.triage._launch"}}],
        },
    ]
    playbook = current.folder / "play.yml"
    playbook.write_text(json.dumps(plays))
    process = lab.popen(
        ["ansible-playbook", playbook, "-i", lab.inventory, "-e", f"triage_output_dir={lab.output}", *arguments]
    )
    process.bundle = current.folder
    return process


def finish(lab, current, process):
    play = lab.finish(process, timeout=120)
    assert play.status == 0, play.output
    return current.outcomes(), play.output


def run(lab, current, *arguments):
    return finish(lab, current, start(lab, current, *arguments))[0]


def interrupt(process):
    """Ctrl-C, between forks: Ansible misses a worker that it is just starting, and then waits for it."""
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")

    def settled():
        before = children.read_text()
        time.sleep(0.5)
        return children.read_text() == before

    wait_for(settled)
    os.killpg(process.pid, signal.SIGINT)
    process.communicate(timeout=60)


def running(host, pattern):
    return host.sh(f"pgrep -xf '{pattern}'", check=False).split()
