"""The environment and the shell text that a launch runs with. All three launchers share them."""

from __future__ import annotations

import shlex
import zlib

from ....module_utils.supervisor.model import BEGAN, Spec
from .model import Launch, MemberAddress
from .round import Round

# Below the kernel's range for outgoing connections, and clear of PyTorch's own default, 29500.
_PORTS = range(20000, 29000)
# The text travels in the environment, which keeps it out of everyone's `ps`.
RUN = ["sh", "-c", 'eval "$TRIAGE_SCRIPT"']


def master_port(current: Round, launch: Launch) -> int:
    """Different for each launch of a round, in case they share a machine."""
    return _PORTS[(zlib.crc32(current.token.encode()) + current.launches.index(launch)) % len(_PORTS)]


def spec(
    current: Round, launch: Launch, places: dict[str, MemberAddress], rank: int | None, folder: str, text: str
) -> Spec:
    """For the supervisor of one member, or with no rank for one on the controller."""
    options = current.options
    member = None if rank is None else launch.members[rank]
    env = {
        "MASTER_ADDR": places[launch.members[0]].address,
        "MASTER_PORT": str(master_port(current, launch)),
        **options.env,
        **launch.env,
        "NNODES": str(len(launch.members)),
        "TRIAGE_NODES": ",".join(launch.members),
        "TRIAGE_JOB_ID": current.job_id(launch),
        "TRIAGE_LAUNCH_DIR": current.node_folder(launch, rank),
        "TRIAGE_SCRIPT": text,
        **({"TRIAGE_HOST": member, "NODE_RANK": str(rank)} if member else {}),
    }
    limits = (launch.time_limit, launch.dump_time, options.grace, options.silence)
    return Spec(current.job_id(launch), member, folder, RUN, env, *limits, look_time=launch.look_time)


def preparation(launch: Launch, workdir: str) -> str:
    """What comes before the command. The shell exits if any of it fails."""
    folder = '"$TRIAGE_LAUNCH_DIR"'
    return "\n".join(
        [
            "unset TRIAGE_SCRIPT",
            "set -e",
            f"[ -d {folder} ] || mkdir -p -m 700 {folder}",
            f'[ -O {folder} ] || {{ echo "$TRIAGE_LAUNCH_DIR belongs to another user" >&2; exit 1; }}',
            *(f"printf %s {shlex.quote(text)} >{folder}/{shlex.quote(name)}" for name, text in launch.files.items()),
            *([f"cd -- {_path(workdir)}"] if workdir else []),
            launch.setup,
            "set +e",
        ]
    )


def command(launch: Launch) -> str:
    return f'"$(command -v bash || echo sh)" -c -- {shlex.quote(launch.command)}'


def direct(launch: Launch, workdir: str) -> str:
    """For a supervisor that runs the command on its own machine."""
    return f'{preparation(launch, workdir)}\n: >"$TRIAGE_LAUNCH_DIR"/{BEGAN}\nexec {command(launch)}'


def _path(path: str) -> str:
    return f'"$HOME"{shlex.quote(path[1:])}' if path == "~" or path.startswith("~/") else shlex.quote(path)
