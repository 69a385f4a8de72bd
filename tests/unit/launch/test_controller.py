"""The `controller` launcher, with real processes."""

import subprocess
from pathlib import Path

import pytest
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch import driver
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.model import Launch, Options
from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.launch.round import Round


@pytest.fixture
def run(tmp_path):
    def run(launches, **options):
        current = Round.create(tmp_path / "round", launches, Options("controller", str(tmp_path), grace=0.2, **options))
        assert (
            driver.advance(current, {"hostvars": {"a": {"ansible_host": "::1"}}, "ansible_play_hosts": []}, print) == []
        )
        return current.outcomes()

    return run


def alive(pid_file):
    state = subprocess.run(["ps", "-o", "state=", pid_file.read_text().strip()], capture_output=True, text=True).stdout
    return state.strip() not in ("", "Z")


def test_each_kind_of_end_is_told_apart(run, tmp_path):
    commands = {
        "good": "true",
        "bad": "exit 3",
        "crash": "kill -SEGV $$",
        "typo": "no-such-command",
        "hung": "sleep 60",
    }
    launches = [Launch(name, command, [name], 1 if name == "hung" else 30) for name, command in commands.items()]

    outcomes = run([*launches, Launch("unready", "true", ["x"], 30, setup="false")])

    assert {name: (outcome.status, outcome.exit_status) for name, outcome in outcomes.items()} == {
        "good": ("pass", None),
        "bad": ("fail", 3),
        "crash": ("fail", 139),
        "typo": ("fail", 127),
        "hung": ("time_limit", None),
        "unready": ("launcher_error", None),
    }


def test_the_command_gets_its_environment_files_and_directory(run, tmp_path):
    workdir = tmp_path / "it's $here"
    workdir.mkdir()
    command = 'echo "$TRIAGE_NODES $NNODES $MASTER_ADDR $A $B ${NODE_RANK-none} $PWD"; cat "$TRIAGE_LAUNCH_DIR/a b"'
    launch = Launch("one", command, ["a", "b"], 30, env={"B": "own"}, files={"a b": "100% '`x`'\\n\n"})

    outcome = run([launch], env={"A": "$(x)", "B": "shared"}, workdir=str(workdir))["one"]

    assert Path(outcome.log).read_text() == f"a,b 2 ::1 $(x) own none {workdir}\n100% '`x`'\\n\n"


def test_launches_run_at_once_on_different_ports(run, tmp_path):
    meet = f"touch {tmp_path}/port-$MASTER_PORT; until [ $(ls {tmp_path} | grep -c port-) = 12 ]; do sleep 0.1; done"

    outcomes = run([Launch(f"t{number}", meet, [f"n{number}"], 30) for number in range(12)])

    assert [outcome.status for outcome in outcomes.values()] == ["pass"] * 12


@pytest.mark.parametrize("ending", ["exit 0", "exit 1", "sleep 60"])
def test_an_orphan_without_environment_or_session_does_not_outlive_its_launch(run, tmp_path, ending):
    orphan = f"(env -i setsid sh -c 'trap \"\" TERM; echo $$ >{tmp_path}/pid; exec sleep 60' &)"
    command = f"{orphan}; until [ -s {tmp_path}/pid ]; do sleep 0.05; done; {ending}"

    outcome = run([Launch("one", command, ["a"], 1, dump_time=0)])["one"]

    assert not outcome.not_ended
    assert not alive(tmp_path / "pid")


def test_the_members_are_swept_when_the_supervisor_was_killed(tmp_path):
    launches = [Launch("killed", "kill -9 $PPID", ["a"], 30), Launch("failed", "false", ["b"], 30)]
    current = Round.create(tmp_path / "round", launches, Options("controller", str(tmp_path), grace=0.2))

    assert driver.advance(current, {"hostvars": {}, "ansible_play_hosts": ["a", "b"]}, print) == ["a"]
    driver.visit(current, "a", "watch", lambda request, _: {"not_ended": f"{request['do']} failed"}, print)

    assert driver.advance(current, {"hostvars": {}, "ansible_play_hosts": ["a", "b"]}, print) == []
    assert current.outcomes()["killed"].not_ended == {"a": "sweep failed"}


def test_a_round_that_is_run_again_starts_nothing(run, tmp_path):
    launches = [Launch("one", f"echo >>{tmp_path}/starts", ["a"], 30)]
    first = run(launches)
    assert run(launches) == first

    Round(tmp_path / "round").reopen()

    assert run(launches) == first
    assert (tmp_path / "starts").read_text() == "\n"
