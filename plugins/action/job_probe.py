from __future__ import annotations

from typing import Any

from ..plugin_utils.bundle.records import HostRecord
from ..plugin_utils.run.state import Run
from ..plugin_utils.tasks.job.steps import is_candidate
from ..plugin_utils.transport.base import HostAction


class ActionModule(HostAction):
    def concerns(self, run: Run, name: str) -> bool:
        return is_candidate(run, name)

    def visit(self, run: Run, host: HostRecord) -> dict[str, Any]:
        self.run_module("job_probe", {})
        return {}
