import os
import subprocess

from ansible_collections.gpuops.triage.plugins.plugin_utils.tasks.job import recording


def environment(folder, command="train", **given):
    env = {"PATH": os.defpath, "TRIAGE_LAUNCH_DIR": str(folder), **given}
    shown = subprocess.check_output(["sh", "-ec", f"{recording.setup(command)}\nenv"], env=env, text=True)
    return dict(line.split("=", 1) for line in shown.splitlines())


def test_recording_dumps_and_pipes_are_switched_on_in_the_attempts_folder(tmp_path):
    env = environment(tmp_path / "a b")

    assert env["TORCH_FR_DUMP_TEMP_FILE"] == f"{tmp_path}/a b/flight_recorder/trace_rank_"
    assert (tmp_path / "a b/flight_recorder").is_dir()
    assert env["TORCH_NCCL_DEBUG_INFO_PIPE_FILE"].startswith(f"{tmp_path}/a b/")
    assert (env["TORCH_FR_BUFFER_SIZE"], env["TORCH_NCCL_DUMP_ON_TIMEOUT"]) == ("2000", "1")
    assert env["PYTHONPATH"] == f"{tmp_path}/a b"


def test_releases_that_read_only_the_older_names_get_what_the_user_set_under_the_present_ones(tmp_path):
    env = environment(tmp_path, TORCH_FR_BUFFER_SIZE="50", TORCH_FR_DUMP_TEMP_FILE="/x y/$rank_")

    assert env["TORCH_FR_BUFFER_SIZE"] == env["TORCH_NCCL_TRACE_BUFFER_SIZE"] == "50"
    assert env["TORCH_FR_DUMP_TEMP_FILE"] == env["TORCH_NCCL_DEBUG_INFO_TEMP_FILE"] == "/x y/$rank_"


def test_what_the_user_set_wins_under_either_name(tmp_path):
    given = {"TORCH_NCCL_TRACE_BUFFER_SIZE": "0", "TORCH_NCCL_DEBUG_INFO_PIPE_FILE": "", "PYTHONPATH": "/code"}

    env = environment(tmp_path, "TORCH_NCCL_DEBUG_INFO_TEMP_FILE=/x/rank_ train", **given)

    assert env.items() >= (given | {"PYTHONPATH": f"/code:{tmp_path}"}).items()
    assert not env.keys() & {"TORCH_FR_BUFFER_SIZE", "TORCH_FR_DUMP_TEMP_FILE"}
