"""The playbook on real hosts: over SSH and through Slurm, with the built-in preflight on Gloo."""

import importlib.util
import sys

from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.round import Round

from tests.conftest import require
from tests.integration.launching import running
from tests.lab.cluster import wait_for
from tests.lab.slurm import start_slurm, why_no_slurm

# Two failures are enough where nothing fails by chance.
QUICK = {"bisect_failures_to_convict": 2, "launch_grace": 1}
PREFLIGHT = {"bisect_python": sys.executable, **QUICK}


def break_nic(lab, host):
    """Drops all traffic between `host` and the other nodes. The controller still reaches it."""
    require(None if importlib.util.find_spec("torch") else "the preflight needs PyTorch")
    peers = ", ".join(other.address for other in lab.hosts if other is not host)
    host.sh(
        "nft add table ip nic && nft add chain ip nic in '{ type filter hook input priority 0; }'"
        f" && nft add rule ip nic in ip saddr '{{ {peers} }}' drop"
    )


def time_for_a_trial(lab):
    """Long enough for a good trial on this machine, however busy it is."""
    timing = "import time; began = time.time(); import torch; print(time.time() - began)"
    return 4 + 5 * float(lab.hosts[0].sh(f"{sys.executable} -c '{timing}'"))


def check_nic_found(lab, play, host):
    found = play.report["bisect"]
    assert (play.status, found["outcome"], found["suspects"]) == (0, "nodes", [host.name])
    for trial in found["history"]:
        assert trial["status"] == ("HANG" if host.name in trial["nodes"] else "PASS")
        assert bool(trial["figure"]) == (trial["status"] == "PASS")
    assert "preflight: passed on gloo with 2 ranks" in (play.bundle / "trial-000.log").read_text()
    assert not any(running(each, ".*preflight.py [0-9]+") for each in lab.hosts)


def test_the_preflight_finds_a_node_whose_traffic_is_dropped(lab):
    break_nic(lab, lab.hosts[2])
    play = lab.play("bisect", bisect_trial_timeout=time_for_a_trial(lab), **PREFLIGHT)
    check_nic_found(lab, play, lab.hosts[2])


def test_the_same_through_slurm_with_a_drained_node_and_no_ssh(make_lab):
    require(why_no_slurm())
    lab = make_lab(5)
    start_slurm(lab)
    lab.head.sh("scontrol update NodeName=node05 State=DRAIN Reason=repair")
    lab.write_inventory(**{host.name: "ansible_port=1" for host in lab.hosts})
    break_nic(lab, lab.hosts[3])
    play = lab.play("bisect", launcher="slurm", bisect_trial_timeout=time_for_a_trial(lab), **PREFLIGHT)
    check_nic_found(lab, play, lab.hosts[3])
    assert play.report["bisect"]["unavailable"] == ["node05"]
    assert "drain" in play.report["hosts"]["node05"]["reason"]
    assert not lab.head.sh("squeue --noheader").strip()


def test_time_in_the_queue_is_not_a_hang(make_lab):
    require(why_no_slurm())
    lab = make_lab(2)
    slurm = start_slurm(lab)
    other = slurm.submit("sleep 600", "--nodes=2 --exclusive")
    slurm.wait_for_state(other, "RUNNING")
    process = lab.start(
        "bisect", launcher="slurm", bisect_command="true", bisect_trial_timeout=2, bisect_passes_to_clear=1
    )
    wait_for(lambda: "trial-000" in lab.head.sh("squeue --noheader --states=PENDING --format=%j"))
    lab.head.sh(f"sleep 3; scancel {other}")
    assert lab.finish(process).report["bisect"]["outcome"] == "healthy"


def test_nodes_without_pytorch_are_told_the_options(make_lab):
    play = make_lab(2).play("bisect", bisect_python="/usr/bin/python3 -S")
    found = play.report["bisect"]
    assert (found["outcome"], found["suspects"]) == ("broken_test", [])
    assert all(word in play.output for word in ("has no PyTorch", "triage_bisect_python", "triage_bisect_command"))


def test_nodes_dead_at_the_start_or_lost_midway_are_not_blamed(make_lab):
    lab = make_lab(6)
    lab.hosts[0].halt()
    lab.write_inventory(node01="ansible_host=127.0.0.1 ansible_port=1")
    # node06 passes its first trial and loses its network in its second.
    command = """
        [ $TRIAGE_HOST = node06 ] && ! mkdir /scratch/once && ip link set eth0 down && sleep 300
        [ $TRIAGE_HOST != node03 ]
    """
    play = lab.play("bisect", bisect_command=command, launch_silence=4, timeout=5, **QUICK)
    found = play.report["bisect"]
    assert (play.status, found["outcome"], found["suspects"]) == (0, "nodes", ["node03"])
    assert found["unavailable"] == ["node01", "node06"]
    assert found["cleared"] == ["node02", "node04", "node05"]
    assert play.statuses["node01"] == "unreachable" and play.statuses["node06"] in ("unreachable", "timeout")


def test_the_controller_launcher_tells_a_dead_node_from_a_bad_one(lab):
    lab.write_inventory(node01="ansible_host=127.0.0.1 ansible_port=1")
    # The first trial cuts node04 off, and every trial with a node that is cut off fails.
    command = "ip link set node04 nomaster; case $TRIAGE_NODES in *node01*|*node04*) exit 1; esac"
    here = {"launcher": "controller", "launch_dir": str(lab.dir)}
    play = lab.play("bisect", bisect_command=command, bisect_passes_to_clear=1, timeout=5, **here)
    found = play.report["bisect"]
    assert (found["outcome"], found["suspects"], found["unavailable"]) == ("inconclusive", [], ["node01", "node04"])
    assert not any("node01" in trial["nodes"] for trial in found["history"])


def test_a_resumed_search_ends_the_hung_trial_that_was_out_of_reach(make_lab):
    lab = make_lab(2)
    lab.write_inventory(node02="ansible_user=stranger")
    given = {"launcher": "controller", "launch_dir": str(lab.dir), "run_id": "resumed", "bisect_max_rounds": 1}
    given |= {"bisect_command": "sleep 600", "bisect_trial_timeout": 0.5}
    play = lab.play("bisect", **given)
    assert play.report["bisect"]["unavailable"] == ["node02"]
    trial = Round(play.bundle / "launches/round-01").outcomes()["trial-000"]
    lab.hosts[1].spawn(f"TRIAGE_JOB_ID={trial.job_id} exec sleep 600")
    wait_for(lambda: running(lab.hosts[1], "sleep 600"))

    lab.write_inventory()
    found = lab.play("bisect", **given).report["bisect"]

    assert ([trial["status"] for trial in found["history"]], found["unavailable"]) == (["HANG"], [])
    assert not running(lab.hosts[1], "sleep 600")
