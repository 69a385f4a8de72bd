"""Whether a second look at a job would settle that it hangs."""

from __future__ import annotations

from ...bundle.layout import Bundle
from ...model.findings import Motion
from ..analyze import analyze_part

_LONGEST_WAIT = 40


def seconds_until_next_look(bundle: Bundle, part: str) -> float | None:
    stall = analyze_part(bundle, part, with_dumps=False).findings.attempts[-1].stall
    if stall and stall.motion is Motion.STANDS_STILL:
        # Where that is too long to wait, a short wait may still show that the job moves.
        return stall.seconds_to_hung if stall.seconds_to_hung <= _LONGEST_WAIT else _LONGEST_WAIT / 4
    return None
