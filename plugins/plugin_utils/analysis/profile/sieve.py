"""Drops the events that no metric needs before they reach the JSON decoder: most of a GPU trace.

An event is dropped only when its first bytes prove that it is unwanted, and it opens nothing but objects that are
values of keys. All else is kept, so a wrong guess about the layout can only keep too much, or leave brackets
unbalanced, which the decoder rejects.
"""

from __future__ import annotations

import re

import numpy as np

# How this file spells the start of an event, from the end of the one before to the first letter of its name.
_LAYOUT = re.compile(
    rb'(?P<gap>\}\s{0,16},\s{0,16})(?P<phase>\{\s{0,16}"ph": ?")X(?P<category>",\s{0,16}"cat": ?")'
    rb'\w+(?P<name>",\s{0,16}"name": ?")'
)
_SAMPLE_BYTES = 1 << 15
_MARGIN_BYTES = 160  # More than the longest layout.
_MIN_BYTES_PER_BRACE = 24  # Bounds the size of the arrays below.
# No category that a metric needs begins like one of these.
_UNWANTED_CATEGORIES = (b"cuda_run", b"cuda_dri", b"python_f")
# Older releases file ProfilerStep#, gloo: and nccl: under cpu_op. A backslash could spell any of them.
_MAY_BE_ANNOTATION = np.isin(np.arange(256), list(b"Pgn\\"))


def sift(data: bytearray, keep_operators: bool) -> tuple[bytes, int] | None:
    """From `data`, which begins at an event: a JSON array of the events that matter, and the length it covers.

    None when the events are not laid out as Kineto's are, or there seems to be little to drop.
    """
    layout = _LAYOUT.search(data, 0, _SAMPLE_BYTES)
    # Zeros are a hole left by a crash, which the decoder must get to see.
    if layout is None or len(data) < 2 * _MARGIN_BYTES or b"\0" in data:
        return None
    if keep_operators and data.find(b"python_function", 0, _SAMPLE_BYTES) < 0:
        return None
    octets = np.frombuffer(data, np.uint8)
    gap = len(layout["gap"])
    braces = np.flatnonzero(octets[gap:-_MARGIN_BYTES] == ord("{"))
    if len(braces) > len(data) // _MIN_BYTES_PER_BRACE:
        return None
    braces += gap
    before = octets.take(braces - 1)
    is_value = (before == ord(":")) | ((before == ord(" ")) & (octets.take(braces - 2) == ord(":")))
    braces = braces.compress(~is_value)

    lead = layout["gap"] + layout["phase"]
    category_at = len(lead) + 1 + len(layout["category"])
    operator = b"cpu_op" + layout["name"]
    heads = _Heads(data, braces - gap, category_at + len(operator) + 1)
    is_event = heads.spell(0, lead)
    unwanted = np.logical_or.reduce([heads.spell(category_at, name) for name in _UNWANTED_CATEGORIES])
    if not keep_operators:
        unwanted |= heads.spell(category_at, operator) & ~_MAY_BE_ANNOTATION.take(heads.rows[:, -1])
    unwanted &= heads.spell(len(lead) + 1, layout["category"])
    phase = heads.rows[:, len(lead)].copy()
    unwanted |= (phase == ord("f")) | (phase == ord("s"))
    unwanted[:-1] &= is_event[1:]

    starts, unwanted = braces[is_event], unwanted[is_event]
    if not len(starts):
        return None
    # The last event may be incomplete, so it waits for the next chunk. The first is always kept.
    unwanted[-1] = True
    edges = [0, *starts.compress(unwanted != np.append(False, unwanted[:-1])).tolist()]
    edges[-1] += 1 - gap
    kept = map(data.__getitem__, map(slice, edges[::2], edges[1::2]))
    return b"".join([b"[", *kept, b"]"]), int(starts[-1])


class _Heads:
    """The first `width` bytes at each of `positions`, compared eight at a time."""

    def __init__(self, data: bytearray, positions: np.ndarray, width: int) -> None:
        windows = np.ndarray(len(data) - width, f"V{width}", data, strides=(1,))
        self.rows = windows[positions].view(np.uint8).reshape(-1, width)
        self._words: dict[int, np.ndarray] = {}

    def spell(self, offset: int, text: bytes) -> np.ndarray:
        """Which hold `text`, of eight bytes or more, at `offset`."""
        matches = np.ones(len(self.rows), bool)
        for start in (*range(0, len(text) - 8, 8), len(text) - 8):
            at = offset + start
            if at not in self._words:
                self._words[at] = self.rows[:, at : at + 8].view("<u8")[:, 0].copy()
            matches &= self._words[at] == int.from_bytes(text[start : start + 8], "little")
        return matches
