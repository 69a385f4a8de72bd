from __future__ import annotations

from typing import Any

from ..plugin_utils.bisect.session import Session
from ..plugin_utils.remote.base import ControllerAction
from ..plugin_utils.remote.terminal import say
from ..plugin_utils.run.state import Run


class ActionModule(ControllerAction):
    def perform(self, run: Run) -> dict[str, Any]:
        return Session(run, self.task_vars, say).advance()
