"""Tells `request.wait()` from `with lock:`. Both wait in native code, and only their lines of source differ."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import stat

from .look import Frame

# An Event, a Condition or a Popen waits in Python, and so has a frame of its own.
_WAITS_FOR_A_REQUEST = re.compile(rb"\.wait(?:_all)?\(")
_MOST_BYTES = 1 << 20


@functools.lru_cache(maxsize=256)
def waits_for_a_request(folder: str, innermost: Frame) -> bool:
    """`folder` is the process's in /proc. The line itself is not kept. This can block, as on a dead mount."""
    if not innermost.file.endswith(".py") or innermost.file.endswith("/threading.py"):
        return False
    path = f"{folder}/{'root' if innermost.file.startswith('/') else 'cwd'}/{innermost.file}"
    with contextlib.suppress(OSError, ValueError, IndexError):
        if stat.S_ISREG(os.stat(path).st_mode):
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as source:
                line = source.read(_MOST_BYTES).splitlines()[innermost.line - 1]
            return bool(_WAITS_FOR_A_REQUEST.search(line.partition(b"#")[0]))
    return False
