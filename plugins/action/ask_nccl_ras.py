from __future__ import annotations

import time
from typing import Any

from ..module_utils.packing import unpack_argument
from ..plugin_utils.bundle.records import HostRecord, RasReplies
from ..plugin_utils.run.state import Run
from ..plugin_utils.tasks.nccl_ras import question
from ..plugin_utils.transport.base import HostAction
from ..plugin_utils.transport.loss import HostLost


class ActionModule(HostAction):
    def concerns(self, run: Run, name: str) -> bool:
        return question(run).host == name

    def visit(self, run: Run, host: HostRecord) -> dict[str, Any]:
        asked = RasReplies(host.name, time.time())
        try:
            result = self.run_module("ask_nccl_ras", {"ranks": question(run).ranks})
            asked.replies, asked.pids = unpack_argument(result["replies"]), result["pids"]
            asked.problem = result["problem"]
        except HostLost as loss:
            # Its evidence is in, and this extra must not cost it its status.
            asked.problem = str(loss)
        run.bundle.save_ras_replies(run.focus.part, asked)
        return {"replies": len(asked.replies)}
