"""What the controller may ask of a host's clean-up."""

from __future__ import annotations

from typing import Any, Mapping

from .. import deadline
from ..quoting import quote
from .ending import end_processes
from .selection import Selection, UnsafeSelection


def main(parameters: Mapping[str, Any]) -> dict[str, Any]:
    deadline.pulse_to_controller()
    request = parameters["request"]
    waits = request["grace"], request["kill_timeout"], request["dump_timeout"]
    try:
        return {"cleanup": end_processes(Selection(**request["selection"]), *waits, check=request["check"])}
    except (UnsafeSelection, deadline.Stalled, OSError) as error:
        # Failing would give the host up, and with it the evidence that later steps fetch.
        return {"cleanup": {"error": quote(str(error))}}
