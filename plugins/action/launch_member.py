from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..plugin_utils.bundle.records import HostRecord
from ..plugin_utils.run.state import Run
from ..plugin_utils.tasks.job import looks
from ..plugin_utils.tasks.launch import driver, hosts
from ..plugin_utils.tasks.launch.round import Round
from ..plugin_utils.transport.base import HostAction
from ..plugin_utils.transport.loss import Blame, HostLost
from ..plugin_utils.transport.terminal import say


class ActionModule(HostAction):
    _supports_check_mode = False

    def concerns(self, run: Run, name: str) -> bool:
        return name in run.hosts

    def visit(self, run: Run, host: HostRecord) -> dict[str, Any]:
        current, step = Round(self._task.args["folder"]), self._task.args["step"]
        self._loss: HostLost | None = None
        take_look = functools.partial(self._look, run, current, host.name)
        run.bundle.with_room(lambda: driver.visit(current, host.name, step, self._call, say, take_look))
        if self._loss and hosts.is_gone(current, host.name):
            raise self._loss
        return {"changed": step == "start"}

    def _look(self, run: Run, current: Round, member: str, before_ending: bool) -> bool:
        self.channel.in_doubt = lambda: False
        return looks.look_at_member(self, run, current, member, before_ending)

    def _call(self, request: dict[str, Any], in_doubt: Callable[[], bool]) -> dict[str, Any]:
        self.channel.in_doubt = in_doubt
        try:
            return self.run_module("launch_member", {"request": request})
        except HostLost as loss:
            self._loss = loss
            if loss.status == "failed":
                raise hosts.RequestFailed(str(loss)) from None
            raise (hosts.Silent if loss.blame is Blame.HOST else hosts.Unreached)(str(loss)) from None
