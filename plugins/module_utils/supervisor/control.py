"""Start a supervisor, and ask after it."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import time
import traceback
from dataclasses import asdict
from typing import Any, Callable, NoReturn

from .. import deadline
from . import store
from .model import BOOKKEEPING, ERROR, LOCK, LOST, ORDERS, STATE, Alarm, Notices, Spec, State, alarm
from .supervise import Supervisor
from .sweep import sweep

STATE_LIFETIME = 14 * 86400


def start(spec: Spec, supervisor: Callable[[Spec, State], Supervisor] = Supervisor, queued: bool = False) -> bool:
    """Detach a supervisor, unless this launch has had one here. Returns whether it did."""
    os.makedirs(spec.folder, 0o700, exist_ok=True)
    if os.lstat(spec.folder).st_uid != os.geteuid():
        raise PermissionError(f"{spec.folder} belongs to another user")
    with open(os.path.join(spec.folder, LOCK), "a+") as lock:
        if not _take(lock, fcntl.LOCK_EX) or store.load(os.path.join(spec.folder, STATE)):
            return False
        state = State(_boot(), None if queued else time.time())
        store.save(os.path.join(spec.folder, STATE), asdict(state))
        pid = os.fork()
        if pid == 0:
            _detach(lambda: supervisor(spec, state).run(), spec.folder, lock.fileno())
        os.waitpid(pid, 0)
    return True


def inspect(
    folder: str, member: str | None, job_id: str, grace: float, end_elsewhere: Callable[[str, State], str] | None = None
) -> State | None:
    """A launch's state, or None if it has none here. One whose supervisor is gone is ended now.

    `end_elsewhere` then ends what it runs on other machines, and returns why that is not certain, or nothing.
    """
    supervised = _supervised(folder)
    saved = store.load(os.path.join(folder, STATE))
    if saved is None:
        return None
    state = State(**saved)
    if state.finished is None and not supervised:
        if state.boot != _boot():
            state.alarm = alarm(LOST, member, f"{member or 'the controller'} restarted", by=member)
        state.alarm = state.alarm or alarm(ERROR, member, "its supervisor was killed")
        doubt = sweep(job_id, grace, own=False)
        state.not_ended = (end_elsewhere(job_id, state) if end_elsewhere else "") or doubt
        state.finished = time.time()
        with contextlib.suppress(OSError):
            store.save(os.path.join(folder, STATE), asdict(state))
    return state


def order(folder: str, all_started_ago: float | None, raised: Alarm | None, notices: Notices) -> None:
    """Pass on what the controller knows: that every member has started, any member's alarm, and its own notices."""
    all_started = None if all_started_ago is None else time.monotonic() - all_started_ago
    with contextlib.suppress(OSError):
        store.save(os.path.join(folder, ORDERS), {"all_started": all_started, "alarm": raised, "notices": notices})


def quiet_for(state: State) -> float:
    """Seconds since the launch last printed. Only for the machine on whose clock the state is."""
    return time.time() - state.quiet_since if state.quiet_since else 0


def watch(
    look: Callable[[], State | None],
    wait: float,
    unlinked_wait: float,
    known: dict[str, Any],
    is_urgent: Callable[[State], bool] = lambda _: False,
) -> State | None:
    """The state once it is urgent or has news that is not in `known`, an earlier state, or after `wait` seconds.

    A supervisor that is not linked to all the others depends on the controller for their alarms, so it waits less.
    """
    began = time.monotonic()
    while True:
        state, waited = look(), time.monotonic() - began
        if state is None or state.finished or is_urgent(state) or waited >= (wait if state.linked else unlinked_wait):
            return state
        if state.silent != known.get("silent", []) or (state.alarm and not state.linked and not known.get("alarm")):
            return state
        deadline.pulse()
        time.sleep(min(1, 0.02 + waited / 20))


def expire(directory: str) -> None:
    """Delete the state of this user's launches that ended long ago. Their logs and dumps stay."""
    for path in glob.glob(os.path.join(glob.escape(directory), "triage-*", STATE)):
        with contextlib.suppress(OSError):
            folder = os.path.dirname(path)
            old = time.time() - os.lstat(path).st_mtime > STATE_LIFETIME
            if old and os.lstat(folder).st_uid == os.geteuid() and not _supervised(folder):
                for name in BOOKKEEPING:
                    with contextlib.suppress(FileNotFoundError):
                        os.unlink(os.path.join(folder, name))


def _detach(run: Callable[[], None], folder: str, lock: int) -> NoReturn:
    try:
        os.setsid()
        if os.fork() == 0:
            deadline.on_pulse(None)
            null = os.open(os.devnull, os.O_RDWR)
            for standard in (0, 1, 2):
                os.dup2(null, standard)
            os.closerange(3, lock)
            os.closerange(lock + 1, min(os.sysconf("SC_OPEN_MAX"), 4096))
            run()
    except BaseException:
        with open(os.path.join(folder, "supervisor.log"), "a") as log:
            traceback.print_exc(file=log)
    finally:
        os._exit(0)


def _supervised(folder: str) -> bool:
    try:
        with open(os.path.join(folder, LOCK)) as lock:
            return not _take(lock, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _take(lock: Any, kind: int) -> bool:
    try:
        fcntl.flock(lock, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _boot() -> str:
    """The kernel's boot and, for a node that is a container, when its first process started."""
    marks = []
    with contextlib.suppress(OSError):
        with open("/proc/sys/kernel/random/boot_id") as boot:
            marks.append(boot.read().strip())
        with open("/proc/1/stat") as first:
            marks.append(first.read().rpartition(")")[2].split()[19])
    return " ".join(marks)
