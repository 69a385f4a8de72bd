"""Calling one of the two evidence modules."""

from __future__ import annotations

from typing import Any

from ....module_utils.packing import pack_argument
from ...run.state import Run
from ...settings.common import HostSettings
from ...transport.base import HostAction
from ...transport.loss import HostLost
from .receiver import HAS_ZSTD, BadFrames, FrameReceiver


def call_module(action: HostAction, run: Run, name: str, request: dict[str, Any], receiver: FrameReceiver) -> None:
    common = {"zstd": HAS_ZSTD, "timeout": run.settings(HostSettings).timeout}
    try:
        action.run_module(name, {"request": pack_argument(request | common)}, receiver)
    except BadFrames as error:
        raise HostLost("failed", str(error)) from None
