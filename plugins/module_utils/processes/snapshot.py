"""What a process was doing, recorded before it is ended."""

from __future__ import annotations

import contextlib
import shlex
from functools import lru_cache
from typing import Any

from ..quoting import mask, quote
from . import gpus
from .table import Process, ProcessTable

_LONGEST_COMMAND = 1000
_LONGEST_MASKED = 16_000  # far more than is shown, so that the cut cannot hide what marks a secret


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
