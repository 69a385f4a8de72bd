"""A member's supervisor, through the requests that the module serves."""

import json
import os
import subprocess
import sys
import time

import pytest
from ansible_collections.gpuops.triage.plugins.module_utils.supervisor import control, store
from ansible_collections.gpuops.triage.plugins.module_utils.supervisor.model import alarm

from tests.lab import ROOT, wait_for

SERVE = (
    "import json, sys; from plugins.module_utils.supervisor.requests import main;"
    "print(json.dumps(main({'request': json.load(sys.stdin)})))"
)


def ask(**request):
    done = subprocess.run([sys.executable, "-c", SERVE], input=json.dumps(request).encode(), cwd=ROOT, stdout=-1)
    return json.loads(done.stdout)


@pytest.fixture
def member(tmp_path):
    class Member:
        folder = tmp_path / "triage-job.0"
        job_id = f"job-{os.urandom(4).hex()}"

        def start(self, command, **spec):
            env = {"TRIAGE_JOB_ID": self.job_id, "TRIAGE_LAUNCH_DIR": str(self.folder)}
            argv = ["sh", "-c", f": >{self.folder}/began; {command}"]
            given = {"job_id": self.job_id, "member": "a", "folder": str(self.folder), "argv": argv, "env": env}
            limits = {"time_limit": 20, "dump_time": 0, "grace": 0.2, "silence": 15}
            return ask(do="start", spec=given | limits | spec, directory=str(tmp_path))["changed"]

        def watch(self, wait=30, alarm=None, notices=(), look_due=None):
            about = {"folder": str(self.folder), "member": "a", "job_id": self.job_id, "grace": 0.2}
            waits = {"wait": wait, "unlinked_wait": wait, "known": {}, "log_bytes": [100, 100]}
            looks = {"notices": dict.fromkeys(notices, 1), "look_due": look_due}
            return ask(do="watch", all_started_ago=0, alarm=alarm, **about, **waits, **looks)

    return Member()


def test_a_second_start_attaches_during_the_command_and_after_it(member, tmp_path):
    command = f"echo ran; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    assert member.start(command)
    assert not member.start(command)
    (tmp_path / "go").touch()
    assert member.watch()["state"]["exit_status"] == 0

    assert not member.start(command)
    assert member.watch()["log"] == "ran\n"


def test_the_time_limit_waits_for_the_other_members_but_not_for_ever(member):
    member.start("sleep 60", time_limit=0.1, startup=1)
    while not store.load(str(member.folder / "state.json"))["finished"]:
        time.sleep(0.05)

    state = member.watch()["state"]
    assert state["alarm"]["kind"] == "time_limit"
    assert state["alarm"]["time"] >= state["started"] + 1


def test_after_anothers_failure_the_command_has_time_to_end_by_itself(member):
    member.start(f"until grep -q failed {member.folder}/state.json; do sleep 0.05; done; exit 9", dump_time=20)

    state = member.watch(alarm={"kind": "failed", "member": "b"})["state"]

    assert (state["alarm"]["member"], state["exit_status"]) == ("b", 9)


def test_old_state_expires_but_logs_and_running_launches_stay(member, tmp_path):
    def age():
        long_ago = time.time() - control.STATE_LIFETIME - 60
        os.utime(member.folder / "state.json", (long_ago, long_ago))

    member.start(f"echo kept; until [ -e {tmp_path}/go ]; do sleep 0.05; done")
    member.watch(wait=0)
    age()
    control.expire(str(tmp_path))
    (tmp_path / "go").touch()
    assert member.watch()["state"]["exit_status"] == 0
    control.expire(str(tmp_path))
    assert (member.folder / "state.json").exists()

    age()
    control.expire(str(tmp_path))

    assert os.listdir(member.folder) == ["output.log"]
    assert member.watch() == {"state": None}


@pytest.mark.parametrize("value", [{}, {"finished": 1, "alarm": "x" * 300}])
def test_state_is_saved_on_a_full_disk(tmp_path, value):
    state = tmp_path / "state.json"
    store.save(str(state), {"finished": None})
    (tmp_path / f"state.json.{os.getpid()}.part").symlink_to("/dev/full")

    store.save(str(state), value)

    assert (store.load(str(state)), os.listdir(tmp_path)) == (value, ["state.json"])


@pytest.mark.parametrize(
    ("content", "expected"),
    [(b"one\ntwo\n", "one\ntwo\n"), (b"a long line\nend\n", "end\n"), (b"x" * 50 + b"\xff", "x" * 9 + "\ufffd")],
)
def test_the_end_of_a_log_starts_at_a_line(tmp_path, content, expected):
    (tmp_path / "log").write_bytes(content)

    assert store.tail(str(tmp_path / "log"), 10) == expected


def test_at_the_limit_it_waits_for_the_last_look_and_counts_what_its_ending_printed(member):
    member.start("trap 'echo bye; echo now; exit' TERM; echo at work; sleep 60 & wait", time_limit=0.3, look_time=30)
    assert member.watch()["state"]["held"]
    member.watch(notices=["hold"])
    time.sleep(0.5)
    assert member.watch(notices=["hold"])["log"] == "at work\n"

    reply = member.watch(notices=["release"])

    assert (reply["state"]["alarm"]["kind"], reply["state"]["held"]) == ("time_limit", False)
    assert (reply["log"], reply["after_ending"]) == ("at work\nbye\nnow\n", 2)


def test_a_last_look_that_never_comes_only_delays_the_end(member):
    member.start("sleep 60", time_limit=0.1, look_time=1)
    assert member.watch(notices=["hold"])["state"]["held"]

    wait_for(lambda: member.watch(notices=["hold"])["state"]["finished"], timeout=20)


def test_a_watch_ends_when_the_output_has_been_silent_for_long_enough(member):
    member.start("for step in 1 2 3; do echo $step; sleep 0.5; done; sleep 60", look_time=30)

    reply = member.watch(look_due={"wait": 0, "silence": 3})

    assert reply["log"] == "1\n2\n3\n" and reply["quiet_for"] >= 3 and not reply["state"]["alarm"]
    member.watch(alarm=alarm("stalled", None, "hung"), notices=["release"])
