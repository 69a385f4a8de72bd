"""A look at one member of an attempt, while its launch runs."""

from __future__ import annotations

import contextlib
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ....module_utils.live.look import OutputFile
from ....module_utils.supervisor import store
from ....module_utils.supervisor.model import OUTPUT, STATE
from ...bundle import files
from ...collect.from_hosts.looking import RunsModules, Target, look_at_host
from ...run.state import Focus, Run
from ...settings.common import HostSettings
from ...slurm.steps import NodeStep
from ...transport import unwrapped
from ...transport.loss import HostLost
from ...transport.program import program
from ...transport.srun import SrunRoute
from ..launch.round import Round

_STEP_TIMEOUT = 10


def look_at_member(action: RunsModules, run: Run, current: Round, member: str, before_ending: bool) -> bool:
    """Returns whether all its ranks were seen. Whether a member is lost is for the launch to find out."""
    (launch,), part = current.launches, current.folder.name
    job_id = current.job_id(launch)
    focused = replace(run, focus=Focus(launch.members, part, job_id=job_id))
    try:
        look_at_host(action, focused, run.host(member), Target(job_id, hosts=len(launch.members)), before_ending)
    except HostLost:
        return False
    look = files.read_json(run.bundle.look_files(part, member)[member][-1])
    times = [sample["time"] for process in look["processes"] for sample in process["samples"]]
    if times and current.options.launcher != "hosts":
        # The ranks print to a pipe, so the node cannot tell when they last did.
        with contextlib.suppress(FileNotFoundError):
            look["outputs"].append(asdict(_on_its_clock(current.local_folder(launch) / OUTPUT, max(times))))
            run.bundle.save_look(part, member, look)
    return bool(times) or not look["problem"]


def look_through_srun(run: Run, current: Round, member: str, before_ending: bool) -> bool:
    """As look_at_member, from the controller, at a member of a Slurm job that allows no login."""
    job = (store.load(str(current.local_folder(current.launches[0]) / STATE)) or {}).get("slurm", {}).get("job")
    if not job:
        return False
    step = NodeStep(job, current.note("places")[member]["slurm_name"])
    return look_at_member(_InAStep(run, step), run, current, member, before_ending)


class _InAStep:
    def __init__(self, run: Run, step: NodeStep) -> None:
        self._programs = run.work.parent / "programs"
        self._route = SrunRoute(run, None, run.settings(HostSettings).timeout, _STEP_TIMEOUT)
        self._route.step = step

    def run_module(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        text = program(unwrapped.ENTRIES[name], arguments, self._programs)
        status, output, errors = self._route.execute("python3 -S", text, lambda output: output)
        done = {"rc": status, "stdout": output.decode(errors="replace"), "stderr": errors.decode(errors="replace")}
        if (result := unwrapped.result_of(done, "python3")).get("failed"):
            raise HostLost("failed", result["msg"])
        return result


def _on_its_clock(output: Path, now_there: float) -> OutputFile:
    status = output.stat()
    return OutputFile(str(output), status.st_size, now_there - max(0, time.time() - status.st_mtime))
