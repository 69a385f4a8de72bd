"""What one rank did in one process group."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .calls import Call, Entry, is_finished, make_call, parse_name, sequence_of

KEPT_FINISHED = 8
KEPT_PENDING = 16


@dataclass(slots=True)
class Track:
    description: str = ""
    members: Sequence[int] = ()  # global ranks in the group's order; empty when the dump does not say
    local_id: str = ""  # the group's place among those that this rank made
    finished: list[Call] = field(default_factory=list)  # the newest collectives, oldest first
    pending: list[Call] = field(default_factory=list)  # the oldest unfinished calls, and the newest
    enqueued: int | None = None  # the newest collective's number
    completed: int = 0  # the number of the call that finished last, by pg_status
    uses_transfers: bool = False
    # Before PyTorch 2.4 a number can mean different calls: transfers take one too, or the group may be several.
    vague: bool = False
    # By (sending, peer). Counted only when the dump reaches back to the start, so that both ends count alike.
    finished_transfers: Counter[tuple[bool, int]] | None = None

    @property
    def last_finished(self) -> int:
        """The number of the newest collective that is known to have finished."""
        if self.finished:
            return self.finished[-1].sequence
        if self.uses_transfers:  # pg_status may be counting those.
            return 0
        return min(self.completed, self.pending[0].sequence - 1) if self.pending else self.completed

    def collective(self, sequence: int) -> Call | None:
        for call in (*self.pending, *self.finished):
            if call.sequence == sequence and not call.transfers:
                return call
        return None


def fill_track(track: Track, entries: Sequence[Entry], positions: list[int], whole: bool) -> Track:
    """Fills in `track`, reading back from the newest entry only as far as is needed."""
    pending: list[tuple[list[Entry], int]] = []
    settled: set[tuple[str, int] | None] = set()  # the channels whose newer work has finished; None for collectives
    transfers: Counter[tuple[bool, int]] = Counter()
    index = len(positions)
    while index and (track.uses_transfers or len(track.finished) < KEPT_FINISHED):
        index -= 1
        position = positions[index]
        batch = [entries[position]]
        _, operation, peer = parse_name(batch[0].get("profiling_name", ""))
        while operation.endswith("coalesced") and index and _is_part(entries[positions[index - 1]], batch[-1]):
            index -= 1
            batch.insert(0, entries[positions[index]])
        channels = [(operation, peer)] if peer is not None else _channels(batch[:-1])
        # Work on one channel ends in order. A call that a finished one follows was only never marked.
        finished = is_finished(batch[-1]) or settled.issuperset(channels or [None])
        if channels or batch[-1].get("is_p2p"):
            track.uses_transfers = True
            if finished:
                settled.update(channels)
                for operation, peer in channels:
                    transfers[operation == "send", peer] += 1
            elif channels:
                pending.append((batch, position))
            continue
        if track.enqueued is None:
            track.enqueued = sequence_of(batch[-1])
        if not finished:
            pending.append((batch, position))
        elif len(track.finished) < KEPT_FINISHED:
            settled.add(None)
            track.finished.insert(0, make_call(batch, position, True))
    pending.reverse()
    del pending[KEPT_PENDING:-1]
    track.pending = [make_call(batch, position, False) for batch, position in pending]
    track.vague = track.uses_transfers and "p2p_seq_id" not in entries[positions[-1]]
    if whole and not index and track.uses_transfers:
        track.finished_transfers = transfers
    return track


def _is_part(entry: Entry, end: Entry) -> bool:
    """Whether an entry belongs to the batch that `end` closes. Parts have no state, so they are never retired."""
    _, operation, peer = parse_name(entry.get("profiling_name", ""))
    if operation.endswith("coalesced"):
        return False
    if "p2p_seq_id" not in entry:
        return bool(entry["seq_id"] == end["seq_id"])
    same = entry["p2p_seq_id"] == end["p2p_seq_id"] and entry["collective_seq_id"] == end["collective_seq_id"]
    return bool(same and (peer is not None or not end.get("is_p2p")))


def _channels(parts: Sequence[Entry]) -> list[tuple[str, int]]:
    names = (parse_name(part.get("profiling_name", "")) for part in parts)
    return [(operation, peer) for _, operation, peer in names if peer is not None]


def without_leftover_parts(entries: Sequence[Entry], status: Mapping[str, Any]) -> list[Entry]:
    """A dump of unfinished entries drops the end of a finished batch but keeps its parts, which have no state."""

    def batch(entry: Entry) -> tuple[Any, ...]:
        return entry.get("pg_id"), entry.get("collective_seq_id"), entry.get("p2p_seq_id")

    def is_leftover(entry: Entry) -> bool:
        counts = status.get(str(entry.get("pg_id")))
        if not counts or entry.get("retired") or entry.get("state") == "started" or batch(entry) in unfinished:
            return False
        completed = int(counts["last_completed_collective"])
        # The count is of whichever kind of call finished last.
        counts_other_kind = entry.get("is_p2p") and entry["collective_seq_id"] == completed
        return sequence_of(entry) <= completed and not counts_other_kind and is_stateless_kind(entry)

    def is_stateless_kind(entry: Entry) -> bool:
        return bool(entry.get("is_p2p")) or entry.get("profiling_name", "").endswith("_oop")

    unfinished = {batch(entry) for entry in entries if entry.get("profiling_name", "").endswith("coalesced")}
    return [entry for entry in entries if not is_leftover(entry)]
