"""Signals that cannot reach a process which has taken over the pid."""

from __future__ import annotations

import errno
import os
import signal

from .table import GONE, Process, ProcessTable

_PIDFD_SEND_SIGNAL = 424  # on x86, Arm, POWER and RISC-V alike


def send(table: ProcessTable, process: Process, *signals: int) -> bool:
    """False if the process has ended. Raises PermissionError if it may not be signalled."""
    try:
        # The kernel takes this folder as a pidfd. It stays bound to the process that had the pid when it was
        # opened, so checking the start time afterwards leaves no gap.
        handle = os.open(f"{table.root}/{process.pid}", os.O_RDONLY | os.O_DIRECTORY)
    except GONE:
        return False
    try:
        now = table.process(process.pid)
        if now is None or now.start != process.start or now.dead:
            return False
        for number in signals:
            try:
                _send_to_handle(handle, number)
            except OSError as error:
                # Linux before 5.1, or a seccomp filter. A true refusal comes again from kill.
                if error.errno not in (errno.ENOSYS, errno.EPERM):
                    raise
                os.kill(process.pid, number)
    except ProcessLookupError:
        return number != signals[0]
    finally:
        os.close(handle)
    return True


def _send_to_handle(handle: int, number: int) -> None:
    if hasattr(signal, "pidfd_send_signal"):
        signal.pidfd_send_signal(handle, number)
        return
    import ctypes  # Python 3.8 only

    if ctypes.CDLL(None, use_errno=True).syscall(_PIDFD_SEND_SIGNAL, handle, int(number), None, 0):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
