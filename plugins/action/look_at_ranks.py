from __future__ import annotations

from typing import Any

from ..plugin_utils.bundle.records import HostRecord
from ..plugin_utils.collect.from_hosts.look_plan import target_of
from ..plugin_utils.collect.from_hosts.looking import look_at_host
from ..plugin_utils.run.state import Run
from ..plugin_utils.transport.base import HostAction


class ActionModule(HostAction):
    def concerns(self, run: Run, name: str) -> bool:
        return super().concerns(run, name) and target_of(run, name) is not None

    def visit(self, run: Run, host: HostRecord) -> dict[str, Any]:
        target = target_of(run, host.name)
        assert target
        look_at_host(self, run, host, target)
        return {}
