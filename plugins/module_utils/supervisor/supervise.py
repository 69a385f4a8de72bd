"""The detached process that runs one command, holds it to its time limit and leaves nothing of it behind."""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import select
import signal
import subprocess
import time
from dataclasses import asdict
from typing import Any

from ..processes.marks import RUNS_IN, jobs_around
from ..quoting import last_line
from . import store
from .last_look import LastLook
from .model import BEGAN, ERROR, FAILED, LOOK, ORDERS, OUTPUT, STALLED, STATE, TIME_LIMIT, Alarm, Spec, State, alarm
from .peers import BEAT, NOTICE_BEATS, Peers
from .sweep import sweep

_PR_SET_CHILD_SUBREAPER = 36
_QUIET = 3  # seconds without output
_HELD_POLL = 0.1


class Supervisor:
    def __init__(self, spec: Spec, state: State) -> None:
        self.spec, self.state = spec, state
        self.peers = Peers(spec)
        self.command: subprocess.Popen[bytes] | None = None
        self.all_started = time.monotonic() + spec.startup
        self._end_at = math.inf
        self._next_beat = time.monotonic() + BEAT
        self._saved = asdict(state)
        self._childless = False
        self._last_look = LastLook(spec.look_time, self.peers)
        self._output_size: int | None = 0
        self._printed = time.monotonic()

    def run(self) -> None:
        self._catch_signals()
        # Orphans then become our children, whatever they do to their environment or session.
        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        try:
            with open(os.path.join(self.spec.folder, OUTPUT), "ab") as output:
                self.command = self.spawn(output)
            self._step()
            while not self._over():
                self.wait(time.monotonic() + _HELD_POLL if self.state.held else min(self._end_at, self._deadline()))
                self._step()
        except Exception as error:
            self.raise_alarm(alarm(ERROR, self.spec.member, f"{type(error).__name__}: {error}"))
        self.state.held = False
        if not (self.peers.passed or self._childless):
            self._note_ending()
        self._publish()
        self.state.not_ended = self.end()
        self.reap()
        self.state.finished = time.time()
        self._publish()
        while self._others_need_it():
            self.wait(math.inf)
            self._publish()

    def spawn(self, output: Any) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            self.spec.argv,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=self.environment(),
            start_new_session=True,
        )

    def environment(self) -> dict[str, str]:
        env = {**os.environ, **self.spec.env}
        return {**env, RUNS_IN: " ".join(jobs_around(env))}

    def exited(self, status: int) -> None:
        self.state.exit_status = status
        if status == 0:
            self.peers.passed = True
        elif os.path.exists(os.path.join(self.spec.env["TRIAGE_LAUNCH_DIR"], BEGAN)):
            self.raise_alarm(alarm(FAILED, self.spec.member, f"exit status {status}", status))
        else:
            said = last_line(store.masked_tail(os.path.join(self.spec.folder, OUTPUT), 300))
            self.raise_alarm(alarm(ERROR, self.spec.member, f"the command could not be started: {said}"))

    def end(self) -> str:
        """End what is left of the launch here. Returns why that is not certain, or nothing."""
        if self.peers.passed:
            # Only our own descendants: the other members' processes may be on this machine too, and still at work.
            return "" if self._childless else sweep(None, self.spec.grace)
        if self._childless and self.spec.member is None:
            # On the controller nothing of a launch runs but our descendants, and a round has hundreds of launches.
            return ""
        return sweep(self.spec.job_id, self.spec.grace, dump=not self._childless)

    def readers(self) -> list[Any]:
        return [self.peers.socket] if self.peers.socket else []

    def read(self) -> None:
        self.peers.receive()

    def beat(self) -> None:
        self.peers.beat()
        self.take_orders()

    def take_orders(self) -> None:
        orders = store.load(os.path.join(self.spec.folder, ORDERS)) or {}
        self.peers.take_notice(orders.get("notices", {}))
        if orders.get("all_started") is not None:
            self.all_started = min(self.all_started, orders["all_started"])
        if orders.get("alarm"):
            self.raise_alarm(orders["alarm"])

    def silent(self) -> list[str]:
        return self.peers.silent

    def raise_alarm(self, raised: Alarm) -> None:
        self.peers.alarm = self.peers.alarm or raised

    def wait(self, until: float) -> None:
        """Sleep until something happens, `until` or the next beat."""
        timeout = max(0, min(until, self._next_beat) - time.monotonic())
        if self._signals in select.select([self._signals, *self.readers()], [], [], timeout)[0]:
            os.read(self._signals, 4096)
        self.read()
        if time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + BEAT
            self.beat()
            if self.spec.look_time:
                self._watch_output()

    def reap(self) -> int | None:
        """Collect the children that have ended. Returns the command's exit status if it is one of them."""
        found = None
        try:
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    return found
                if self.command and pid == self.command.pid:
                    found = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
                    self.command.returncode = found
        except ChildProcessError:
            self._childless = True
        return found

    def _step(self) -> None:
        status = self.reap()
        if status is not None:
            self.exited(status)
        if self.peers.linked and self.spec.neighbours:
            self.all_started = min(self.all_started, time.monotonic())
        if time.monotonic() >= self._deadline() and not self.peers.passed:
            self.raise_alarm(alarm(TIME_LIMIT, None, f"still running after {round(self.spec.time_limit, 1):g} s"))
        if self.peers.alarm and self._end_at == math.inf:
            self._end_at = time.monotonic() + (self.spec.dump_time if self.peers.alarm["kind"] == FAILED else 0)
            if self.peers.alarm["kind"] in (TIME_LIMIT, STALLED):
                # Now, since another member may be signalled a moment before this one.
                self._note_ending()
        if self.state.held:
            self.take_orders()
        self.state.held = self._last_look.is_awaited()
        self._publish()

    def _over(self) -> bool:
        return self.peers.passed or self._childless or (time.monotonic() >= self._end_at and not self.state.held)

    def _others_need_it(self) -> bool:
        """To pass an alarm on, or the controller's answer to one."""
        if self.spec.neighbours and self._last_look.is_awaited() and not self._last_look.was_announced:
            return True
        return not self.peers.everyone_knows and (self.peers.linked or time.monotonic() < self._last_call())

    def _watch_output(self) -> None:
        size, _ = self._measure_output()
        if size != self._output_size or self.state.started is None:
            self._output_size, self._printed = size, time.monotonic()
        self.peers.quiet = time.monotonic() - self._printed >= _QUIET

    def _note_ending(self) -> None:
        if self.spec.look_time and self.state.ending_offset is None:
            self.state.ending_offset, self.state.last_output = self._measure_output()

    def _measure_output(self) -> tuple[int | None, float | None]:
        """Its size, and when it was written."""
        try:
            status = os.stat(os.path.join(self.spec.folder, OUTPUT))
        except OSError:
            return None, None
        return status.st_size, max(status.st_mtime, self.state.started or 0)

    def _deadline(self) -> float:
        return self.all_started + self.spec.time_limit if self.spec.time_limit and not self.peers.alarm else math.inf

    def _last_call(self) -> float:
        return self.all_started + NOTICE_BEATS * BEAT

    def _publish(self) -> None:
        self.peers.tell()
        state, peers = self.state, self.peers
        state.alarm, state.linked, state.all_passed = peers.alarm, peers.linked, peers.all_passed
        state.silent, state.look = self.silent(), peers.notices.get(LOOK, 0)
        state.quiet_since = (state.quiet_since or time.time() - _QUIET) if peers.all_quiet else None
        if vars(state) != self._saved:
            # A full disk must not cost the job its supervisor; the next beat tries again.
            with contextlib.suppress(OSError):
                store.save(os.path.join(self.spec.folder, STATE), vars(state))
                self._saved = asdict(state)

    def _catch_signals(self) -> None:
        self._signals, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGHUP, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(
                number, lambda *_: self.raise_alarm(alarm(ERROR, self.spec.member, "its supervisor was told to stop"))
            )
