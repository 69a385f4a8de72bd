"""The roles in a user's own play, of which they must end or fail nothing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.evidence import collected
from tests.lab import ROOT

ROLE = "gpuops.triage.postmortem"
AFTER = {"debug": {"msg": "after it on {{ inventory_hostname }}"}, "tags": "mine"}
UNWANTED = {"role": "gpuops.triage.collect_traces", "when": False, "tags": "mine"}
INCLUDE = {"include_role": {"name": ROLE, "apply": {"tags": "mine"}}, "tags": "mine"}
CALLS = {
    "roles": ({"roles": [UNWANTED, {"role": ROLE, "tags": "mine"}], "tasks": [AFTER]}, "--tags=mine"),
    "include": ({"tasks": [{"block": [INCLUDE, AFTER]}]}, "--tags=mine"),
    # People skip `always` to leave out a role's argument check.
    "import": ({"tasks": [{"import_role": {"name": ROLE}}, AFTER]}, "--skip-tags=always"),
}


def own_play(lab, call, *options):
    lab.hosts[0].write("/scratch/run/job.log", "step 1\n")
    lab.inventory.write_text("[gpu]\ndead ansible_host=127.0.0.1 ansible_port=1\nnode01\n")
    given = {"paths": "/scratch/run", "output_dir": str(lab.output), "run_id": "own", "kernel_log": False}
    variables = {f"triage_{name}": value for name, value in given.items()} | {"ansible_pipelining": True}
    (lab.dir / "play.yml").write_text(json.dumps([{"hosts": "gpu", "gather_facts": False, "vars": variables, **call}]))
    process = lab.popen(["ansible-playbook", lab.dir / "play.yml", "-i", lab.inventory, *options])
    process.bundle = lab.output / "own"
    return lab.finish(process)


@pytest.mark.parametrize(("call", "option"), CALLS.values(), ids=CALLS)
def test_the_play_goes_on_after_the_role_on_every_host(make_lab, call, option):
    play = own_play(make_lab(1), call, option)
    assert (play.status, play.statuses) == (0, {"dead": "unreachable", "node01": "ok"})
    assert collected(play) == {"node_1/job.log": b"step 1\n"}
    assert "after it on node01" in play.output and "after it on dead" in play.output


def test_a_host_that_the_play_lost_before_the_role_is_named(make_lab):
    play = own_play(make_lab(1), {"pre_tasks": [{"raw": "true"}], "roles": [ROLE]})
    assert play.statuses == {"node01": "ok"}
    assert "already dropped them: dead" in (play.bundle / "summary.txt").read_text()


# Like ansible.posix.json, it prints one document at the end.
JSON_CALLBACK = """
import json
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "stdout", "for_programs"
    events = []

    def note(self, result, **_):
        self.events.append({"task": result.task.name, "host": result.host.name, **result.result})

    v2_runner_on_ok = v2_runner_on_failed = v2_runner_on_skipped = note

    def v2_playbook_on_stats(self, stats):
        self._display.display(json.dumps({"events": self.events, "stats": stats.custom.get("_run")}, default=str))
"""
HOSTS = ["a", "b", "c", "d"]
JINJA = "{{ 6*7 }} {% broken"


def on_local_hosts(folder, plays, **env):
    """Returns the exit status, what the callback printed, and standard error."""
    (folder / "callback_plugins").mkdir()
    (folder / "callback_plugins/for_programs.py").write_text(JSON_CALLBACK)
    (folder / "job.log").write_text(f"Traceback (most recent call last):\nValueError: {JINJA}\n")
    python = folder / "python"
    python.write_text(f'#!/bin/sh\ntouch {folder}/touched\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    variables = f"ansible_connection=local\nansible_python_interpreter={python}\ntriage_logs={folder}/job.log\n"
    (folder / "hosts.ini").write_text(
        "\n".join([*HOSTS, "[all:vars]", variables, "triage_kernel_log=false\ntriage_sample_time=0"])
    )
    (folder / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, **play} for play in plays]))
    env |= {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections"), "ANSIBLE_STDOUT_CALLBACK": "for_programs"}
    done = subprocess.run(
        [Path(sys.executable).with_name("ansible-playbook"), "play.yml", "-i", "hosts.ini"],
        cwd=folder,
        env=os.environ | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    print(done.stdout, done.stderr)
    return done.returncode, json.loads(done.stdout), done.stderr


OUT_OF_STEP = {
    "serial": ({"serial": 2}, {}, "`serial`"),
    "serial list": ({"serial": [1, "100%"]}, {}, "`serial`"),
    "free": ({"strategy": "ansible.builtin.free"}, {}, "`strategy: linear`"),
    "environment": ({}, {"ANSIBLE_STRATEGY": "host_pinned"}, "`strategy: linear`"),
    "ansible.cfg": ({"roles": [], "tasks": [INCLUDE]}, {"ANSIBLE_CONFIG": "free.cfg"}, "`strategy: linear`"),
}


@pytest.mark.parametrize(("play", "env", "remedy"), OUT_OF_STEP.values(), ids=OUT_OF_STEP)
def test_hosts_out_of_step_are_refused_once_before_anything_is_done(tmp_path, play, env, remedy):
    (tmp_path / "free.cfg").write_text("[defaults]\nstrategy = free\n")
    status, printed, _ = on_local_hosts(tmp_path, [{"roles": [ROLE], **play}], **env)
    (refusal,) = [event["msg"] for event in printed["events"] if "msg" in event and "argument_spec" not in str(event)]
    assert status == 2 and remedy in refusal and "\n" not in refusal
    assert not (tmp_path / "triage").exists() and not (tmp_path / "touched").exists()


def test_the_last_batch_is_refused_too_when_it_holds_all_that_are_left(tmp_path):
    lose_a = {"tasks": [{"fail": {}, "when": "inventory_hostname == 'a'"}]}
    status, _, _ = on_local_hosts(tmp_path, [lose_a, {"serial": 2, "roles": [ROLE]}])
    assert status == 2 and not (tmp_path / "triage").exists()


def test_later_tasks_and_programs_get_the_result(tmp_path):
    def show(name):
        return {"name": name, "debug": {"var": "triage_result"}}

    failing = {"triage_archive_host": "a", "triage_archive_dir": str(tmp_path / "job.log/no_folder")}
    second = {"block": [{"import_role": {"name": ROLE}, "vars": failing}], "rescue": [show("rescued")]}
    plays = [
        # One host is in step with itself.
        {"hosts": "a", "strategy": "free", "roles": ["gpuops.triage.scrape_faults"]},
        {"serial": "100%", "strategy": "debug", "roles": ["gpuops.triage.scrape_faults"], "tasks": [show("first")]},
        {"serial": [4, 1], "roles": ["gpuops.triage.collect_traces"], "tasks": [second]},
        {"hosts": "all:localhost", "tasks": [show("later")]},
    ]
    status, printed, errors = on_local_hosts(tmp_path, plays)

    def shown(task, key="triage_result"):
        return {event["host"]: event.get(key) for event in printed["events"] if event["task"] == task}

    published = printed["stats"]["triage"]
    assert status == 0 and len(list((tmp_path / "triage").iterdir())) == 4
    assert JINJA in json.dumps(published["verdict"])
    assert shown("rescued") == dict.fromkeys(HOSTS, published)
    assert shown("later") == dict.fromkeys([*HOSTS, "localhost"], published)
    first = shown("first")
    assert first == dict.fromkeys(HOSTS, first["a"]) and first["a"]["run_id"] != published["run_id"]
    assert list(shown("Keep the verdict for later tasks")) == ["a"]
    summary = shown("Analyse the evidence and write the report", "summary")["a"]
    assert summary == (Path(published["bundle"]) / "summary.txt").read_text() and summary in errors


def test_a_module_leaves_descriptor_2_alone_where_mitogen_has_taken_it():
    program = """
import io, os, sys
from ansible_collections.gpuops.triage.plugins.module_utils import deadline
sys.stderr = io.StringIO()
os.dup2(os.pipe()[0], 2)
deadline.pulse_to_controller()
print(deadline.call(lambda: "done", 30))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "done\n"
