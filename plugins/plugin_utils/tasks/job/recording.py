"""Switches PyTorch's Flight Recorder on for an attempt, into the attempt's own folder."""

from __future__ import annotations

import glob
from collections.abc import Mapping
from pathlib import Path

_RECORDER = Path(__file__).parents[4] / "roles/run_job/files/triage_recorder.py"
_FOLDER = "$TRIAGE_LAUNCH_DIR/flight_recorder"
_PIPE_STEM = "pipe_rank_"
OWN_NAMES = (_RECORDER.name, "__pycache__", _PIPE_STEM)
_PREFIX_NAMES = ("TORCH_FR_DUMP_TEMP_FILE", "TORCH_NCCL_DEBUG_INFO_TEMP_FILE")
# Each setting under its present name and, where it had another, the one that older releases read.
_DEFAULTS = {
    _PREFIX_NAMES: f"{_FOLDER}/trace_rank_",
    ("TORCH_FR_BUFFER_SIZE", "TORCH_NCCL_TRACE_BUFFER_SIZE"): "2000",
    ("TORCH_NCCL_DUMP_ON_TIMEOUT",): "1",
    ("TORCH_NCCL_DEBUG_INFO_PIPE_FILE",): f"$TRIAGE_LAUNCH_DIR/{_PIPE_STEM}",
    # A job that is killed would take its last lines with it.
    ("PYTHONUNBUFFERED",): "1",
}


def files() -> dict[str, str]:
    return {_RECORDER.name: _RECORDER.read_text()}


def setup(command: str) -> str:
    """Shell lines, since only the node knows what its environment already has."""
    lines = [f'mkdir -p "{_FOLDER}"', 'export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$TRIAGE_LAUNCH_DIR"']
    for names, value in _DEFAULTS.items():
        # PyTorch prefers the present name, which would hide an older one that the command or the environment sets.
        if not any(f"{name}=" in command for name in names[1:]):
            settings = " ".join(f'{name}="${{{names[0]}-{value}}}"' for name in names)
            lines.append(f'[ -n "${{{names[-1]}+set}}" ] || export {settings}')
    return "\n".join(lines)


def own_dump_paths(env: Mapping[str, str]) -> list[str]:
    """Where the dumps are if the user chose their place."""
    return [f"{glob.escape(env[name])}*" for name in _PREFIX_NAMES if env.get(name)][:1]
