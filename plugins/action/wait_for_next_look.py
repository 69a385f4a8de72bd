from __future__ import annotations

import math
import time
from typing import Any

from ..plugin_utils.run.state import Run
from ..plugin_utils.transport.base import ControllerAction
from ..plugin_utils.transport.terminal import say


class ActionModule(ControllerAction):
    def perform(self, run: Run) -> dict[str, Any]:
        from ..plugin_utils.analysis.stacks.patience import seconds_until_next_look

        seconds = seconds_until_next_look(run.bundle, run.focus.part)
        if seconds is not None:
            say(f"The job stands still. Looking again in {math.ceil(seconds)} s, to tell a hang from a pause.")
            time.sleep(seconds)
        return {"look_again": seconds is not None}
