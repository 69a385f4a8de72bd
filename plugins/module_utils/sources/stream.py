"""The lines of a command's output as they come, under a deadline."""

from __future__ import annotations

import os
import select
import subprocess
from typing import Iterator, Sequence

from .. import deadline

MAX_LINE = 1 << 20


class CommandOutput:
    """Iterate over it for the lines; `status` and `errors` are set at the end.

    Raises deadline.Stalled after `timeout` silent seconds, and OSError if the command cannot start.
    """

    def __init__(self, argv: Sequence[str], timeout: float) -> None:
        self._argv, self._timeout = argv, timeout
        self.status: int | None = None
        self.errors = ""

    def __iter__(self) -> Iterator[str]:
        rest = b""
        for piece in deadline.in_child(self._pieces, self._timeout):
            if isinstance(piece, tuple):
                self.status, self.errors = piece
                continue
            whole, newline, rest = (rest + piece).rpartition(b"\n")
            rest = rest[:MAX_LINE]
            if newline:
                yield from whole.decode(errors="replace").split("\n")
        if rest:
            yield rest.decode(errors="replace")

    def _pieces(self) -> Iterator[bytes | tuple[int, str]]:
        environment = {**os.environ, "LC_ALL": "C", "SYSTEMD_COLORS": "0"}
        process = subprocess.Popen(self._argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment)
        assert process.stdout and process.stderr
        output, errors = process.stdout.fileno(), b""
        pipes = [output, process.stderr.fileno()]
        while pipes:
            for pipe in select.select(pipes, [], [])[0]:
                piece = os.read(pipe, 1 << 16)
                if not piece:
                    pipes.remove(pipe)
                elif pipe == output:
                    yield piece
                else:
                    errors = (errors + piece)[-MAX_LINE:]
        yield process.wait(), errors.decode(errors="replace")
