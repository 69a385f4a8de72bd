"""The small files through which a supervisor and those who ask after it talk."""

from __future__ import annotations

import contextlib
import errno
import json
import os
from typing import Any

from ..quoting import mask

_ROOM_FOR_A_SECRET = 1 << 14


def save(path: str, value: Any) -> None:
    """Readers see the old value or the new, never part of one. Only the owner may read it."""
    draft, text = f"{path}.{os.getpid()}.part", json.dumps(value).encode()
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(text)
        os.replace(draft, path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        if getattr(error, "errno", None) not in (errno.ENOSPC, errno.EDQUOT) or not _overwrite(path, text):
            raise


def _overwrite(path: str, text: bytes) -> bool:
    """A job that fills its disk must still be heard of. One write within the file's own block needs no new space."""
    try:
        with open(path, "r+b", buffering=0) as file:
            status = os.fstat(file.fileno())
            text = text.ljust(status.st_size)
            return len(text) <= status.st_blocks * 512 and file.write(text) == len(text)
    except OSError:
        return False


def load(path: str) -> Any:
    """The saved value, or None."""
    try:
        with open(path) as file:
            return json.load(file)
    except FileNotFoundError:
        return None


def tail(path: str, size: int) -> str:
    """The last whole lines of a log that fit in `size` bytes, or the end of a longer line."""
    try:
        with open(path, "rb") as file:
            start = max(0, file.seek(0, os.SEEK_END) - size)
            file.seek(start)
            text = file.read(size).decode(errors="replace")
    except FileNotFoundError:
        return ""
    return _whole_lines(text) if start else text


def count_lines(path: str, offset: int | None) -> int:
    """How many lines of a log end after `offset`; with no offset, none."""
    if offset is None:
        return 0
    count, last = 0, b"\n"
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        file.seek(offset)
        while chunk := file.read(1 << 20):
            count, last = count + chunk.count(b"\n"), chunk[-1:]
    return count + (last != b"\n")


def masked_tail(path: str, size: int) -> str:
    """As tail(), to show. More is read than is given, since a secret's name may lie before the cut."""
    text = mask(tail(path, size + _ROOM_FOR_A_SECRET)) if size else ""
    return _whole_lines(text[-size:]) if len(text) > size else text


def _whole_lines(end: str) -> str:
    return end.partition("\n")[2] or end
