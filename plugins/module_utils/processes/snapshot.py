"""What a process was doing, recorded before it is ended."""

from __future__ import annotations

import contextlib
import os
import shlex
import time
from functools import lru_cache
from typing import Any

from .. import deadline
from ..quoting import mask, quote
from . import gpus
from .table import Process, ProcessTable

_LONGEST_COMMAND = 1000
_LONGEST_MASKED = 16_000  # far more than is shown, so that the cut cannot hide what marks a secret
_MOST_STACKS = 32
_LONGEST_STACK = 16_000
_STACK_TIMEOUT = 5
_ALL_STACKS_TIMEOUT = 15


def describe(table: ProcessTable, process: Process) -> dict[str, Any]:
    """A process as the report shows it; what cannot be read is None. The environment is never included."""
    record: dict[str, Any] = {"pid": process.pid, "ppid": process.ppid, "name": quote(process.name)}
    record.update(state=process.state, user=None, command=None, wchan=None, gpus=None)
    with contextlib.suppress(OSError):
        record["user"] = table.user(process)
    with contextlib.suppress(OSError):
        record["command"] = _command_line(tuple(table.arguments(process)))
    with contextlib.suppress(OSError):
        record["wchan"] = table.read(process, "wchan").decode().lstrip("0") or None
    with contextlib.suppress(OSError):
        record["gpus"] = gpus.held_by(table, process)
    return record


def add_python_stacks(records: list[dict[str, Any]]) -> None:
    """Give Python processes a `stack`, if py-spy is installed. Ranks come before their data loaders."""
    give_up = time.monotonic() + _ALL_STACKS_TIMEOUT
    pythons = sorted(filter(_is_python, records), key=lambda record: not record["gpus"])
    for record in pythons[:_MOST_STACKS]:
        # Without --nonblocking py-spy stops the process, and would leave it so if it were abandoned.
        dump = deadline.run(["py-spy", "dump", "--nonblocking", "--pid", str(record["pid"])], _STACK_TIMEOUT)
        if dump.outcome == "absent":
            return
        if dump.status == 0:
            # The lines above the first thread repeat the command line.
            threads = dump.stdout[dump.stdout.find("\nThread ") :]
            record["stack"] = quote(threads.strip())[:_LONGEST_STACK]
        else:
            record["stack_error"] = quote(dump.stderr.strip().partition("\n")[0]) or f"py-spy {dump.outcome}"
        if time.monotonic() > give_up:
            return


def _is_python(record: dict[str, Any]) -> bool:
    # PyTorch renames its processes pt_main_thread, pt_elastic and so on.
    program = os.path.basename((record["command"] or "").partition(" ")[0])
    return record["name"].startswith(("python", "pt_")) or program.startswith("python") or bool(record["gpus"])


@lru_cache(maxsize=256)
def _command_line(arguments: tuple[str, ...]) -> str:
    # Quoting keeps a secret with spaces in one piece. A script inside one argument is masked before it is quoted.
    words, room = [], _LONGEST_MASKED
    for argument in arguments:
        if room > 0:
            words.append(_quoted(argument[:room]) if len(arguments) > 1 else argument[:room])
            room -= len(argument) + 1
    return quote(" ".join(words))[:_LONGEST_COMMAND]


def _quoted(argument: str) -> str:
    if len(argument.split()) < 2:
        return argument
    name, equals, value = argument.partition("=")
    if equals and len(name.split()) == 1:
        return f"{name}={_in_quotes(value)}"
    return _in_quotes(argument)


def _in_quotes(text: str) -> str:
    return shlex.quote(mask(text).replace("'", '"'))
