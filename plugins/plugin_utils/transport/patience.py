"""Giving a host up when nothing comes from it."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

_SHORT_SILENCE = 5
_TICK = 0.25
_READS = frozenset({"read", "read1", "readinto", "readline", "recv", "recv_into", "recv_stderr"})


class Silence(BaseException):
    """The host made no progress in time. No Exception, which a connection plugin's retries would swallow."""


class Patience:
    """`head_start` is for connecting and sending. While `in_doubt` holds, a short silence is enough."""

    def __init__(self, timeout: float, head_start: float, in_doubt: Callable[[], bool]) -> None:
        self._timeout, self._in_doubt = timeout, in_doubt
        self._quiet_since = time.monotonic() + head_start

    def note_progress(self, connected: bool = False) -> None:
        self._quiet_since = time.monotonic() if connected else max(self._quiet_since, time.monotonic())

    def check(self) -> None:
        quiet = time.monotonic() - self._quiet_since
        if quiet > self._timeout:
            raise Silence(f"no progress for {self._timeout:g} s")
        if quiet > _SHORT_SILENCE and self._in_doubt():
            raise Silence("it stopped answering")


@contextlib.contextmanager
def watching_reads(patience: Patience) -> Iterator[None]:
    """Put a call into any connection plugin under `patience`.

    A plugin shows a command's output only at its end, but reads it as it comes, and our modules pulse while they work.
    So each read that returns is progress, and Python's profiling hook sees those without knowing the plugin.
    """
    checking = False

    def on_event(frame: FrameType, event: str, called: Any) -> None:
        if event.endswith("return") and not checking:
            name = frame.f_code.co_name if event == "return" else getattr(called, "__name__", "")
            if name in _READS:
                patience.note_progress()

    def on_tick(_: int, frame: FrameType | None) -> None:
        nonlocal checking
        checking = True
        try:
            patience.check()
        except Silence:
            for process in _awaited_by(frame):
                abandon(process)
            raise
        finally:
            checking = False

    profiler, handler = sys.getprofile(), signal.signal(signal.SIGALRM, on_tick)
    task_timeout, began = signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)[0], time.monotonic()
    sys.setprofile(on_event)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.setprofile(profiler)
        signal.signal(signal.SIGALRM, handler)
        if task_timeout:
            signal.setitimer(signal.ITIMER_REAL, max(0.001, began + task_timeout - time.monotonic()))


def abandon(process: subprocess.Popen[bytes]) -> None:
    """End a command with what it started. It is not waited for: it may be root's, or stuck in the kernel."""
    if process.poll() is not None:
        return
    with contextlib.suppress(OSError):
        group = os.getpgid(process.pid)
        if group == process.pid:
            os.killpg(group, signal.SIGKILL)
        elif group == os.getpid():
            # Ansible gives each worker a process group, which so holds only what this task started.
            handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
            try:
                os.killpg(group, signal.SIGTERM)
            finally:
                signal.signal(signal.SIGTERM, handler)
        process.kill()


def _awaited_by(frame: FrameType | None) -> Iterator[subprocess.Popen[bytes]]:
    while frame:
        yield from (value for value in frame.f_locals.values() if type(value) is subprocess.Popen)
        frame = frame.f_back
