from __future__ import annotations

from typing import Any

from ..plugin_utils.bundle.records import HostRecord
from ..plugin_utils.run.state import Run
from ..plugin_utils.tasks.cleanup import stacks, visits
from ..plugin_utils.transport.base import HostAction


class ActionModule(HostAction):
    _VALID_ARGS = frozenset({"step"})

    def concerns(self, run: Run, name: str) -> bool:
        return super().concerns(run, name) and (self._task.args.get("step") != "look" or stacks.needs_a_look(run, name))

    def visit(self, run: Run, host: HostRecord) -> dict[str, Any]:
        if self._task.args.get("step") == "look":
            return {"ranks": stacks.look(self, run, host)}
        if self.channel.through_srun:
            result: dict[str, Any] = {"error": "through srun it would end itself, so end the job with scancel"}
            # The summary shows only a host's first problems.
            host.problems[:0] = visits.problems(result)
        else:
            result = self.run_module("cleanup_processes", visits.module_arguments(run, host.name))["cleanup"]
        stacks.add_stacks(run, host.name, [*result.get("killed", ()), *result.get("survivors", ())])
        visits.add_visit(run, host.name, result)
        for problem in visits.problems(result):
            host.add_problem(problem)
        if "error" in result:
            return {"msg": result["error"]}
        if run.check:
            return {"changed": bool(result["would_kill"]), "would_kill": result["would_kill"]}
        return {"changed": bool(result["killed"]), **{name: len(result[name]) for name in ("killed", "survivors")}}
