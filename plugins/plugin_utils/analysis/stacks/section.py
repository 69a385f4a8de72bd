"""The report's `stacks` section."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ....module_utils.live.look import Look
from ....module_utils.quoting import quote
from ...model.findings import Motion, Stall
from .activity import Activity
from .frames import Stack
from .wording import doing_words, for_several


def stacks_section(
    look: Look, stall: Stall, groups: list[list[Activity]], culprits: list[Activity], missing: list[int]
) -> dict[str, Any]:
    awaited = {each.rank for each in culprits}
    return {
        "job": quote(look.job),
        "motion": stall.motion.value,
        "still_since": stall.since if stall.motion in (Motion.HUNG, Motion.STANDS_STILL) else None,
        "summary": stall.summary,
        "missing_ranks": missing,
        "groups": [_group(group, group[0].rank in awaited) for group in groups],
    }


def _group(group: Sequence[Activity], is_awaited: bool) -> dict[str, Any]:
    first = group[0]
    return {
        "ranks": sorted({each.rank.process.rank for each in group if each.rank.process.rank is not None}),
        "hosts": sorted({each.rank.host for each in group}),
        "processes": len(group),
        "awaited": is_awaited,
        "doing": quote(for_several(doing_words(first)) if len(group) > 1 else doing_words(first)),
        "code": quote(first.code),
        "frames": _frames(first.rank.stack if first.waits_for else first.stack),
        "worker_frames": _frames(first.stack) if first.waits_for else [],
        "no_stacks": "" if first.rank.stack else first.rank.process.no_stacks,
    }


def _frames(stack: Stack | None) -> list[str]:
    return [quote(f"{frame.file}:{frame.line} in {frame.function}") for frame in stack.frames] if stack else []
