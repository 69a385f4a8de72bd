"""triage_timeout on every path, the user's own connection settings, and changed internals of ansible-core."""

import re
import shutil
import time
from pathlib import Path

import ansible

from tests.evidence import collected, noise
from tests.lab import PASSWORD, wait_for

SUDO = f"ansible_user=careful ansible_become=true ansible_become_password={PASSWORD}"
# Shows nothing of a command until it has ended, as plugins that poll a service do.
BLIND_PLUGIN = """
import subprocess, tempfile
from ansible.plugins.connection import local
DOCUMENTATION = local.DOCUMENTATION.replace("name: local", "name: blind")

class Connection(local.Connection):
    def exec_command(self, cmd, in_data=None, sudoable=True):
        with tempfile.TemporaryFile() as out:
            status = subprocess.run(cmd, shell=True, input=in_data or b"", stdout=out, stderr=subprocess.DEVNULL)
            out.seek(0)
            return status.returncode, out.read(), b""
"""
COLLECTOR_WATCH = """
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "watch"

    def v2_playbook_on_stats(self, stats):
        import gc
        print("collector:", gc.get_freeze_count() > 1000, gc.get_threshold()[0] > 10000)
"""


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def leftovers(lab):
    """What still runs on the controller, apart from ssh's shared connections."""
    listed = lab.head.sh('ps -eo netns=,args= | grep "^ *$(stat -Lc %i /proc/self/ns/net) "')
    return [line for line in listed.splitlines() if re.search(r"sleep 600|ssh -|ansible-playbook", line)]


def test_no_stuck_host_holds_the_run(make_lab, fast_path):
    lab = make_lab(4)
    well, python, home, tmp = lab.hosts
    well.write("/scratch/job.log", "x")
    python.hang_mount("/opt")
    home.hang_mount("/home/plain/.ansible")
    tmp.hang_mount("/tmp")
    stuck = script(lab.dir / "stuck", "sleep 600")
    (lab.dir / "blind.py").write_text(BLIND_PLUGIN)
    hosts = {
        "well": f"ansible_host=node01 {SUDO}",
        "become": f"ansible_host=node02 {SUDO} ansible_python_interpreter=/opt/python3",
        "login": f"ansible_host=node02 ansible_password={PASSWORD} ansible_python_interpreter=/opt/python3",
        "discovery": "ansible_host=node02 ansible_python_interpreter=auto "
        "ansible_interpreter_python_fallback=\"['/opt/python3']\"",
        "folder": "ansible_host=node03 ansible_user=plain ansible_pipelining=false",
        "local": f"ansible_connection=local ansible_python_interpreter={stuck}",
        "other": f"ansible_connection=blind ansible_python_interpreter={stuck}",
        "tmp": f"ansible_host=node04 {SUDO}",
    }
    lab.inventory.write_text("".join(f"{name} {given}\n" for name, given in hosts.items()))
    env = {"ANSIBLE_CONNECTION_PLUGINS": str(lab.dir), "ANSIBLE_TIMEOUT": "3"}

    play = lab.finish(lab.start("collect_traces", paths="/scratch", timeout=5, fast_path=fast_path, env=env), 90)

    # Only Ansible's wrapper needs /tmp. Without it, /tmp is just a place where dumps could not be looked for.
    answered = {"well": "ok", "tmp": "partial"} if fast_path else {"well": "ok"}
    assert play.statuses == dict.fromkeys(hosts, "timeout") | answered
    assert collected(play) == {"node_0/job.log": b"x"}
    assert leftovers(lab) == []


def test_a_host_that_makes_progress_is_waited_for(make_lab):
    lab = make_lab(2)
    big = noise(3 << 20)
    lab.hosts[0].write("/scratch/big.nsys-rep", big)
    lab.hosts[0].slow("3mbit")
    lab.write_inventory(node01=SUDO, node02=SUDO)
    play = lab.play("collect_traces", paths="/scratch", timeout=4, fast_path=False)
    assert collected(play) == {"node_0/big.nsys-rep": big}

    lab.hosts[0].slow("1gbit")
    (lab.dir / "blind.py").write_text(BLIND_PLUGIN)
    lab.write_inventory(node01=SUDO, node02="ansible_connection=blind ansible_host=head")
    env = {"ANSIBLE_CONNECTION_PLUGINS": str(lab.dir), "ANSIBLE_TIMEOUT": "1"}
    play = lab.play("run_job", job_command="sleep 14", launch_dir=str(lab.dir / "shared"), timeout=4, env=env)
    assert play.report["job"]["status"] == "completed"
    assert play.statuses == {"node01": "ok", "node02": "ok"}


def test_the_users_settings_are_honoured(make_lab, fast_path):
    lab = make_lab(2)
    lab.hosts[1].stop_sshd()
    calls = lab.dir / "calls"
    # `flaky` finds a closed port twice.
    wrapper = script(
        lab.dir / "bin/ssh",
        f'case "$*" in -G*) exec ssh "$@";; esac; printf "%s\\n" "$*" >> {calls}\n'
        f'case "$*" in *" flaky "*) [ $(grep -c " flaky " {calls}) -le 2 ] && exec ssh -p 1 "$@";; esac\nexec ssh "$@"',
    )
    hosts = {
        "plain": "",
        "unpiped": "ansible_pipelining=false",
        "alive": "ansible_ssh_extra_args='-o ServerAliveInterval=77'",
        "configured": "",
        "flaky": "ansible_ssh_retries=2",
        "stranger": "ansible_user=stranger ansible_ssh_common_args=-q",
        "node02": "",
    }
    lab.configure_ssh(f"Host configured\nServerAliveInterval 55\nHost * !node02\nHostName {lab.hosts[0].address}")
    lab.inventory.write_text("".join(f"{name} {given}\n" for name, given in hosts.items()))

    env = {"ANSIBLE_SSH_EXECUTABLE": str(wrapper)}
    play = lab.play("collect_traces", paths="/scratch", fast_path=fast_path, env=env)

    def commands(name):
        return [line for line in calls.read_text().splitlines() if f" {name} " in line]

    assert play.statuses == dict.fromkeys(hosts, "ok") | {"stranger": "unreachable", "node02": "unreachable"}
    assert [name for name, host in play.report["hosts"].items() if host["access_denied"]] == ["stranger"]
    assert not any(host["route_problem"] for host in play.report["hosts"].values())
    assert len(commands("node02")) == len(commands("stranger")) == 1
    assert [name for name in hosts if "AnsiballZ" in str(commands(name))] == ["unpiped"]
    assert ("python3 -S" in str(commands("plain"))) == fast_path
    intervals = {name: set(re.findall(r"ServerAliveInterval=(\d+)", str(commands(name)))) for name in hosts}
    assert [intervals[name] for name in ("plain", "alive", "configured")] == [{"20"}, {"77"}, set()]
    assert "ansible-core" not in play.output

    if fast_path:
        calls.unlink()
        lab.play("collect_traces", "--limit=plain", paths="/scratch", env=env | {"ANSIBLE_PIPELINING": "false"})
        assert "AnsiballZ" in str(commands("plain"))


def test_changed_internals_cost_one_line_of_notice(make_lab):
    lab = make_lab(2)
    for host in lab.hosts:
        host.write("/scratch/job.log", host.name)
    (lab.dir / "watch.py").write_text(COLLECTOR_WATCH)
    core = shutil.copytree(Path(ansible.__file__).parent, lab.dir / "core/ansible")
    for source in core.rglob("*.py"):
        renamed, count = re.subn(rb"\b(Origin|_build_command)\b", rb"\1_renamed", source.read_bytes())
        if count:
            source.write_bytes(renamed)
    env = {"ANSIBLE_CALLBACK_PLUGINS": str(lab.dir), "PYTHONPATH": str(core.parent)}

    play = lab.play("collect_traces", paths="/scratch", env=env)

    assert collected(play) == {"node_0/job.log": b"node01", "node_1/job.log": b"node02"}
    assert play.output.count("this ansible-core has changed Origin, _build_command") == 1
    assert "collector: False False" in play.output


def test_an_archive_host_that_hangs_is_given_up(make_lab):
    lab = make_lab(2)
    lab.hosts[1].hang_mount("/opt")
    lab.write_inventory(node02=f"ansible_password={PASSWORD}")
    began = time.monotonic()
    play = lab.play("collect_traces", hosts="node01", archive_host="node02", archive_dir="/opt/bundles", timeout=3)
    assert "not archived to node02:/opt/bundles: no progress for 3 s" in play.output
    assert time.monotonic() - began < 60


def test_a_transfer_whose_connection_breaks_is_taken_up_again(make_lab):
    lab = make_lab(1)
    (host,) = lab.hosts
    files = {"a.nsys-rep": noise(3 << 20), "b.nsys-rep": noise(6 << 20, 1)}
    for name, content in files.items():
        host.write(f"/scratch/{name}", content)
    host.slow("24mbit")
    process = lab.start("collect_traces", paths="/scratch", env={"ANSIBLE_SSH_RETRIES": "1"})
    wait_for(lambda: host.sent_bytes() > 5 << 20)
    for master in (lab.dir / "control").iterdir():
        lab.head.sh(f"ssh -S {master} -O exit {host.name}")

    play = lab.finish(process)

    assert collected(play) == {f"node_0/{name}": content for name, content in files.items()}
    assert play.statuses == {"node01": "ok"}
