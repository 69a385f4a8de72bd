"""The `controller` and `slurm` launchers: one detached supervisor on the controller for each launch."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ....module_utils.supervisor import control, store
from ....module_utils.supervisor.model import OUTPUT, STATE, State
from . import progress, script, slurm_job, srun
from .looks import Looks
from .model import Launch, MemberAddress
from .round import Round

# From the first task of a Slurm job to its last.
_SLURM_STARTUP = 60
_LABEL = re.compile(rb"^ *(\d+): (.*\n?)", re.MULTILINE)
_IMPORT_ROOT = Path(__file__).parents[__name__.count(".")]


def run(
    current: Round, launches: list[Launch], places: dict[str, MemberAddress], say: progress.Say
) -> dict[str, State] | None:
    """Start the launches that have not been started, and wait until all have ended. None if a look comes first."""
    if new := [launch for launch in launches if not (current.local_folder(launch) / STATE).exists()]:
        _start(current, new, places)
    for launch in launches:
        _pass_orders_on(current, launch)
    states: dict[str, State] = {}
    waiting, began = list(launches), time.monotonic()
    next_word, silent = began + progress.interval(0), set[str]()
    end_orphan = slurm_job.end_orphan if current.options.launcher == "slurm" else None
    while True:
        for launch in waiting:
            folder = str(current.local_folder(launch))
            state = control.inspect(folder, None, current.job_id(launch), current.options.grace, end_orphan)
            assert state, "starting a launch leaves its state"
            states[launch.id] = state
        waiting = [launch for launch in waiting if not states[launch.id].finished]
        if not waiting:
            return states
        if any(_calls_for_a_look(current, launch, states[launch.id]) for launch in waiting):
            return None
        now_silent = {name for launch in waiting for name in states[launch.id].silent}
        if now_silent - silent:
            say(progress.silence(sorted(now_silent - silent)))
        silent, waited = now_silent, time.monotonic() - began
        if time.monotonic() >= next_word:
            next_word = time.monotonic() + progress.interval(waited)
            output = store.masked_tail(str(current.local_folder(waiting[0]) / OUTPUT), progress.LOG_BYTES)
            say(progress.line(waiting[0], states[waiting[0].id].started, output, others=len(waiting) - 1))
        time.sleep(min(0.5, 0.02 + waited / 20))


def split_log(current: Round, launch: Launch, tasks: dict[str, str]) -> None:
    """Give each member its own lines of srun's output, without the task labels."""
    logs = {int(task): current.member_log(launch, member) for task, member in tasks.items()}
    for log in logs.values():
        log.write_bytes(b"")
    with open(current.local_folder(launch) / OUTPUT, "rb") as output:
        while chunk := output.read(1 << 24) + output.readline(1 << 20):
            lines: dict[int, list[bytes]] = defaultdict(list)
            for task, line in _LABEL.findall(chunk):
                lines[int(task)].append(line)
            for task in lines.keys() & logs.keys():
                with logs[task].open("ab") as file:
                    file.writelines(lines[task])


def lines_after_ending(current: Round, launch: Launch, state: State) -> Counter[str]:
    """For each member, how many of its lines in srun's output came after we had begun to end it."""
    tasks = state.slurm.get("tasks")
    if not tasks or state.ending_offset is None:
        return Counter()
    with open(current.local_folder(launch) / OUTPUT, "rb") as output:
        output.seek(state.ending_offset)
        labels = (str(int(found[1])) for found in map(_LABEL.match, output) if found)
        return Counter(tasks[label] for label in labels if label in tasks)


def _calls_for_a_look(current: Round, launch: Launch, state: State) -> bool:
    if not launch.look_time:
        return False
    looks = Looks(current, launch)
    if state.held and not looks.are_over:
        current.set_note("stop", launch.id, value=state.alarm)
        _pass_orders_on(current, launch)
        return True
    if not state.alarm and looks.is_due(control.quiet_for(state)):
        looks.begin(control.quiet_for(state))
        return True
    return False


def _pass_orders_on(current: Round, launch: Launch) -> None:
    if launch.look_time:
        stop, notices = current.note("stop", launch.id), Looks(current, launch).notices()
        control.order(str(current.local_folder(launch)), None, stop, notices)


def _start(current: Round, launches: list[Launch], places: dict[str, MemberAddress]) -> None:
    requests = [_request(current, launch, places) for launch in launches]
    # Ansible's own loader is not there, so the collection is imported from where it lies.
    program = f"import sys; sys.path.insert(0, sys.argv[1]); from {__package__}.detached import main; main()"
    done = subprocess.run(
        [sys.executable, "-P", "-c", program, _IMPORT_ROOT],
        input=json.dumps(requests),
        capture_output=True,
        text=True,
        start_new_session=True,
    )
    if done.returncode:
        raise OSError(f"could not start the supervisors: {done.stderr.strip().splitlines()[-1:]}")


def _request(current: Round, launch: Launch, places: dict[str, MemberAddress]) -> dict[str, Any]:
    options, folder = current.options, str(current.local_folder(launch))
    if options.launcher == "controller":
        return {
            "spec": vars(script.spec(current, launch, places, None, folder, script.direct(launch, options.workdir)))
        }
    spec = script.spec(current, launch, places, None, folder, srun.wrapper(launch, options.workdir))
    names = [places[member].slurm_name for member in launch.members]
    spec.argv, spec.startup = srun.arguments(spec.job_id, launch, options, names), _SLURM_STARTUP
    spec.env["TRIAGE_SLURM_NODES"] = " ".join(names)
    members = {member: asdict(places[member]) for member in launch.members}
    return {"spec": vars(spec), "places": members, "queue_timeout": options.slurm.queue_timeout}
