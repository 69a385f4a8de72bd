"""What a run's workers share about one jump host: how many may shake hands at once, and whether to try at all."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..bundle import files

# sshd's default MaxStartups begins to drop connections at ten that have not logged in.
_WIDEST = 8
# Until someone gets through. A few refused logins must not get the controller banned.
_NARROW = 2
# A turn that lasts longer is most likely waiting for its host, not for the jump host.
_TURN = 3
_WITNESSES = 3


class GateClosed(Exception):
    """Another worker has just found that the way is shut."""


@dataclass
class _State:
    width: int = _NARROW
    proven: bool = False
    turns: dict[str, float] = field(default_factory=dict)
    eased_at: float = 0
    passed_at: float = 0
    refusals: int = 0
    closed_at: float = 0
    closed_for: float = 0
    why_closed: str = ""
    witnesses: list[dict[str, Any]] = field(default_factory=list)


class Gate:
    def __init__(self, folder: Path, key: str) -> None:
        self._path = files.make_folder(folder) / hashlib.sha256(key.encode()).hexdigest()[:16]
        self._me = str(os.getpid())

    def enter(self, closed_after: float = 0) -> None:
        """Wait for a turn. A closing from before `closed_after` is old news, and worth another try."""
        while True:
            with self._state() as state:
                now = time.time()
                if state.closed_at > closed_after and now < state.closed_at + state.closed_for:
                    raise GateClosed(state.why_closed)
                current = {who: began for who, began in state.turns.items() if now - began < _TURN and who != self._me}
                if not state.proven and not state.eased_at:
                    state.width = min(_WIDEST, state.width + len(state.turns.keys() - current.keys() - {self._me}))
                state.turns = current
                if len(current) < state.width:
                    current[self._me] = now
                    return
            time.sleep(random.uniform(0.02, 0.15))

    def leave(self) -> None:
        with self._state() as state:
            state.turns.pop(self._me, None)

    def note_passage(self, witness: dict[str, Any] | None = None) -> None:
        """The jump host let us through. `witness` is the route of a host that answered."""
        with self._state() as state:
            state.turns.pop(self._me, None)
            state.width = min(_WIDEST, state.width + 1) if state.eased_at else _WIDEST
            state.proven, state.passed_at, state.closed_for, state.refusals = True, time.time(), 0, 0
            if witness and witness not in state.witnesses:
                state.witnesses = [witness, *state.witnesses][:_WITNESSES]

    def ease_off(self) -> None:
        with self._state() as state:
            # Workers that were dropped together count once.
            if time.time() - state.eased_at > 1:
                state.width, state.eased_at = max(_NARROW, state.width // 2), time.time()

    def count_refusal(self) -> int:
        """How many there have been since anyone got through."""
        with self._state() as state:
            state.refusals += 1
            return state.refusals

    def close(self, reason: str, seconds: float, unless_passed_since: float) -> None:
        with self._state() as state:
            if state.passed_at < unless_passed_since:
                state.closed_at, state.closed_for, state.why_closed = time.time(), seconds, reason
                state.width, state.proven, state.eased_at = _NARROW, False, 0

    def witnesses(self) -> list[dict[str, Any]]:
        with self._state() as state:
            return state.witnesses

    @contextlib.contextmanager
    def _state(self) -> Iterator[_State]:
        with files.locked(self._path.with_suffix(".lock")):
            stored = files.read_json(self._path, {})
            before, state = json.dumps(stored), _State(**stored)
            yield state
            if json.dumps(vars(state)) != before:
                # With a full disk the workers only go unpaced.
                with contextlib.suppress(OSError):
                    files.write_json(self._path, vars(state))
