"""What the two evidence modules share."""

from __future__ import annotations

from typing import Any, Callable, Mapping

from .. import deadline
from ..packing import unpack_argument
from .wire import FrameOutput

ARGUMENTS = {"request": {"type": "str", "required": True}, "stream": {"type": "bool", "default": False}}


def serve(work: Callable[[Mapping[str, Any], FrameOutput], None], parameters: Mapping[str, Any]) -> dict[str, str]:
    deadline.pulse_to_controller()
    request = unpack_argument(parameters["request"])
    output = FrameOutput(parameters["stream"], request["zstd"], request["timeout"])
    try:
        work(request, output)
    finally:
        result = output.finish()
    return result
