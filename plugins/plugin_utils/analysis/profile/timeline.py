"""Exact unions of intervals that come in any order, in bounded memory: past a few megabytes they go to disk."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

HELD_INTERVALS = 1 << 17
BLOCK_INTERVALS = 1 << 10
_NOTHING = np.empty((2, 0))


class Lane(IntEnum):
    COMPUTE = 0
    COMMUNICATION = 1
    MEMORY = 2


@dataclass
class Usage:
    """Microseconds. `exposed` is communication with no computation beside it."""

    span: float = 0.0
    busy: float = 0.0
    compute: float = 0.0
    communication: float = 0.0
    exposed: float = 0.0
    memory: float = 0.0


def union(*parts: np.ndarray) -> np.ndarray:
    """The sorted, disjoint intervals that cover `parts`. Each is a row of starts above a row of ends."""
    starts, ends = np.sort(np.concatenate([_NOTHING, *parts], axis=1), kind="stable")
    if not len(starts):
        return _NOTHING
    gaps = starts[1:] > ends[:-1]
    return np.stack([starts[np.append(True, gaps)], ends[np.append(gaps, True)]])


def _length(intervals: np.ndarray) -> float:
    return float((intervals[1] - intervals[0]).sum())


class Timeline:
    """What one device did. Close it to free its spill file."""

    def __init__(self) -> None:
        self.first = np.inf
        self.last = -np.inf
        self._held: list[list[np.ndarray]] = [[] for _ in Lane]
        self._held_count = 0
        self._spill = tempfile.SpooledTemporaryFile(8 << 20)  # noqa: SIM115
        self._blocks: list[tuple[float, Lane, int, int]] = []

    def close(self) -> None:
        self._spill.close()

    def add(self, lane: Lane, intervals: np.ndarray) -> None:
        self.first = min(self.first, float(intervals[0].min()))
        self.last = max(self.last, float(intervals[1].max()))
        self._held[lane].append(intervals)
        self._held_count += intervals.shape[1]
        if self._held_count >= HELD_INTERVALS:
            self._write_blocks()

    def measure(self, marks: np.ndarray) -> tuple[Usage, np.ndarray]:
        """The totals, and the time spent communicating before each mark."""
        usage = Usage(span=max(self.last - self.first, 0.0))
        time_before = np.zeros(marks.shape)
        for compute, communication, memory in self._windows():
            active = union(compute, communication)
            usage.busy += _length(union(active, memory))
            usage.compute += _length(compute)
            usage.communication += _length(communication)
            usage.exposed += _length(active) - _length(compute)
            usage.memory += _length(memory)
            starts, ends = communication
            begun = np.searchsorted(starts, marks)
            still_to_run = np.where(begun, np.maximum(np.append(0, ends)[begun] - marks, 0), 0)
            time_before += np.append(0, np.cumsum(ends - starts))[begun] - still_to_run
        return usage, time_before

    def _write_blocks(self) -> None:
        for lane in Lane:
            merged = union(*self._held[lane])
            self._held[lane] = []
            for index in range(0, merged.shape[1], BLOCK_INTERVALS):
                block = merged[:, index : index + BLOCK_INTERVALS]
                self._blocks.append((float(block[0, 0]), lane, self._spill.tell(), block.nbytes))
                self._spill.write(block.tobytes())
        self._held_count = 0

    def _windows(self) -> Iterator[list[np.ndarray]]:
        """Each lane's union over successive stretches of time."""
        self._write_blocks()
        loaded: list[list[np.ndarray]] = [[] for _ in Lane]
        count = 0
        for start, lane, offset, size in sorted(self._blocks):
            if count >= HELD_INTERVALS:
                # No block still on disk begins before this one, so all that is earlier is final.
                lanes = [union(*parts) for parts in loaded]
                yield [np.minimum(merged[:, merged[0] < start], start) for merged in lanes]
                loaded = [[np.maximum(merged[:, merged[1] > start], start)] for merged in lanes]
                count = 0
            self._spill.seek(offset)
            block = np.frombuffer(self._spill.read(size)).reshape(2, -1)
            loaded[lane].append(block)
            count += block.shape[1]
        yield [union(*parts) for parts in loaded]
