from __future__ import annotations

import functools
from typing import Any

from ..plugin_utils.bundle.records import HostRecord
from ..plugin_utils.collect.from_hosts.look_plan import target_of
from ..plugin_utils.collect.from_hosts.looking import look_at_host
from ..plugin_utils.collect.from_hosts.visit import call_module
from ..plugin_utils.collect.from_hosts.worker import Worker
from ..plugin_utils.run.state import Run
from ..plugin_utils.settings.collection import Places
from ..plugin_utils.transport.base import HostAction
from ..plugin_utils.transport.terminal import say


class ActionModule(HostAction):
    _VALID_ARGS = frozenset({"phase", "look"})

    def visit(self, run: Run, host: HostRecord) -> dict[str, Any]:
        # Before the logs are read, so that they are no older than the look.
        if self._task.args.get("look") and (target := target_of(run, host.name)):
            look_at_host(self, run, host, target)
        call = functools.partial(call_module, self, run, "gather_evidence")
        worker = Worker(run, host, str(self._task.args["phase"]), call, say)
        worker.work(self.host_settings(Places).kernel_log)
        return {"fetched": worker.fetched}
