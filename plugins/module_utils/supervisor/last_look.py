"""How long a launch that is to be ended waits for the controller to look at all its members."""

from __future__ import annotations

import time

from .model import ANSWER_TIME, ERROR, HOLD, RELEASE
from .peers import Peers


class LastLook:
    def __init__(self, look_time: float, peers: Peers) -> None:
        self._look_time, self._peers = look_time, peers
        self._alarmed: float | None = None

    @property
    def was_announced(self) -> bool:
        return HOLD in self._peers.notices

    def is_awaited(self) -> bool:
        """Never for long: a controller that is away must not keep a job from ending."""
        raised = self._peers.alarm
        if not raised or raised["kind"] == ERROR or RELEASE in self._peers.notices:
            return False
        self._alarmed = self._alarmed or time.monotonic()
        patience = self._look_time if self.was_announced else min(self._look_time, ANSWER_TIME)
        return time.monotonic() - self._alarmed < patience
