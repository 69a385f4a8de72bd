from __future__ import annotations

from typing import Any

from ..plugin_utils.bundle.records import HostRecord
from ..plugin_utils.collect.from_hosts.look_plan import target_of
from ..plugin_utils.collect.from_hosts.looking import Target, look_at_host
from ..plugin_utils.run.state import Run
from ..plugin_utils.transport.base import HostAction


class ActionModule(HostAction):
    _VALID_ARGS = frozenset({"again", "before_ending"})

    def concerns(self, run: Run, name: str) -> bool:
        return super().concerns(run, name) and self._target(run, name) is not None

    def visit(self, run: Run, host: HostRecord) -> dict[str, Any]:
        target = self._target(run, host.name)
        assert target
        return {"ranks": look_at_host(self, run, host, target, bool(self._task.args.get("before_ending")))}

    def _target(self, run: Run, name: str) -> Target | None:
        if self._task.args.get("again"):
            return target_of(run, name)
        return Target(run.focus.job_id, hosts=len(run.focus.hosts)) if run.focus.job_id else None
