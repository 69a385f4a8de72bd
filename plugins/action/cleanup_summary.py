from __future__ import annotations

from typing import Any

from ..plugin_utils.model.hostlist import fold
from ..plugin_utils.run.state import Run
from ..plugin_utils.tasks.cleanup.section import build_step
from ..plugin_utils.tasks.cleanup.stacks import forget_looks_at_several_jobs
from ..plugin_utils.tasks.cleanup.visits import earlier_nodes, note_our_ending, visits_elsewhere, visits_to
from ..plugin_utils.transport.base import ControllerAction


class ActionModule(ControllerAction):
    def perform(self, run: Run) -> dict[str, Any]:
        visits = {host: visits_to(run, host) for host in run.hosts}
        lost = [host for host in run.focus.hosts if run.is_lost(host)]
        with run.bundle.lock():
            note_our_ending(run, visits)
            forget_looks_at_several_jobs(run)
            elsewhere = visits_elsewhere(run)
            covered = {*visits, *elsewhere}
            lost += [host.name for host in run.bundle.hosts(run.focus.part) if host.lost and host.name not in covered]
            step = build_step(visits, run.pass_id, lost, run.check, elsewhere)
            if others := earlier_nodes(run):
                step.lines.append(f"Earlier attempts also ran on {fold(others)}: add them with triage_nodelist")
            run.save_step(step)
        return {}
