"""How fast a job's supervisors notice trouble, and what supervising and launching cost.

The baseline is what Ansible offers for a long command: `async` with polling. The parts on lab hosts need root.
"""

import argparse
import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch import driver
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.model import Launch, Options
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.round import Round

from tests.lab import Lab, wait_for, why_unavailable

JOB = "exec sleep 3600"


def launch_overhead(nodes):
    names = [f"n{number}" for number in range(nodes)]
    for label, command, size in (("passing", "true", 2), ("passing", "true", 1), ("failing", "false", 2)):
        groups = [names[start : start + size] for start in range(0, nodes, size)]
        began = time.monotonic()
        for process in [subprocess.Popen(["bash", "-c", command]) for _ in groups]:
            process.wait()
        bare = time.monotonic() - began
        with tempfile.TemporaryDirectory() as folder:
            launches = [Launch(f"t{number}", command, group, 60) for number, group in enumerate(groups)]
            began = time.monotonic()
            current = Round.create(Path(folder, "round"), launches, Options("controller", folder))
            driver.advance(current, {"hostvars": {}, "ansible_play_hosts": []}, print)
            ours = time.monotonic() - began
            assert {outcome.status for outcome in current.outcomes().values()} == {label[:4]}
        print(
            f"controller launcher, {len(groups)} {label} launches on {nodes} nodes: {ours:.2f} s (bare: {bare:.2f} s)"
        )


def states(hosts):
    return [json.loads(path.read_text()) for host in hosts for path in host.scratch.glob("triage-*/state.json")]


def cpu_seconds(lab):
    """Of everything on the controller and on the hosts, with the children that they have waited for."""
    sides = {os.readlink(f"/proc/{host.pid}/ns/net"): host is lab.head for host in (lab.head, *lab.hosts)}
    total = {True: 0, False: 0}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            side, fields = sides[os.readlink(entry / "ns/net")], (entry / "stat").read_text().rpartition(")")[2].split()
        except (OSError, KeyError):
            continue
        total[side] += sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return total[True], total[False]


def report_cpu(lab, label, seconds):
    time.sleep(15)  # The start is not what is measured.
    before = cpu_seconds(lab)
    time.sleep(seconds)
    controller, hosts = (100 * (after - start) / seconds for after, start in zip(cpu_seconds(lab), before, strict=True))
    print(f"{label}: {controller:.2f}% of a core on the controller, {hosts / len(lab.hosts):.3f}% on each node")
    return controller + hosts


def start_job(lab):
    process = lab.start("run_job", job_command=JOB, launch_dir="/scratch", job_retries=0)
    wait_for(lambda: [state["linked"] for state in states(lab.hosts)] == [True] * len(lab.hosts), timeout=600)
    return process


def stop(process):
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()


def supervision(nodes, seconds):
    with Lab(nodes) as lab:
        process = start_job(lab)
        ours = report_cpu(lab, f"run_job on {nodes} nodes", seconds)
        lab.hosts[-1].sh("kill $(pgrep -x sleep)")
        began = time.monotonic()
        wait_for(lambda: all(state["alarm"] for state in states(lab.hosts)))
        print(f"a member's failure is known to all {nodes} after {time.monotonic() - began:.2f} s")
        stop(process)
    with Lab(nodes) as lab:
        process = start_job(lab)
        lab.hosts[-1].cut()
        began = time.monotonic()
        wait_for(lambda: any(state["silent"] for state in states(lab.hosts[:-1])))
        print(f"a cut node is noticed after {time.monotonic() - began:.2f} s")
        stop(process)
    with Lab(nodes) as lab:
        polled = ["ansible", "all", "-i", lab.inventory, "-m", "shell", "-a", JOB, "--background=3600", "--poll=5"]
        process = lab.popen(polled, env={"ANSIBLE_PIPELINING": "1"}, stdout=subprocess.DEVNULL)
        wait_for(lambda: all(host.sh("pgrep -x sleep", check=False) for host in lab.hosts), timeout=600)
        theirs = report_cpu(lab, "async, polled every 5 s", seconds)
        stop(process)
    print(f"CPU against async: {ours / theirs:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=16, help="lab hosts")
    parser.add_argument("--seconds", type=int, default=40, help="over which CPU time is measured")
    arguments = parser.parse_args()
    launch_overhead(64)
    if reason := why_unavailable():
        print(f"supervision was not measured: {reason}")
    else:
        supervision(arguments.nodes, arguments.seconds)


if __name__ == "__main__":
    main()
