"""The commands to paste next."""

from __future__ import annotations

import json
import re
import shlex
from typing import Any

from ..bundle.records import Gathering
from ..decision.rules import LOGS_NOT_FOUND, NOT_LOOKED_AT
from ..model.hostlist import abbreviate
from ..run.state import Run
from ..text import time_text


def next_steps(run: Run, report: dict[str, Any], gathering: Gathering | None) -> list[dict[str, str]]:
    verdict = report["verdict"]
    if verdict["suspects"]:
        again = _step("Run again without the suspects", ["sbatch", f"--exclude={verdict['exclude']}"], " JOB_SCRIPT")
        drain = _step("Drain the suspects", _playbook("drain", [], source=run.bundle_path))
        # With --check there is no bundle to drain from.
        return ([again] if _needs_submitting(report) else []) + ([] if run.check else [drain])
    if verdict["cause"] not in ("unknown", "network") or not gathering or "bisect" in report:
        return []
    if verdict["outcome"] in ("completed", "running") or verdict["signature"] in (LOGS_NOT_FOUND, NOT_LOOKED_AT):
        return []
    if verdict["code"] and "stacks" in report:
        return []  # the place is known, and no test of the nodes would reach it
    inventory = [word for source in run.inventory_sources for word in ("-i", source)]
    answering = [name for name, host in report["hosts"].items() if host["status"] in ("ok", "partial")]
    if gathering.live and not gathering.scraped and answering and run.task != "analyze":
        given = {name: ",".join(run.values[f"triage_{name}"]) for name in ("paths", "logs")}
        given |= {end: time_text(at) for end in ("since", "until") if (at := run.values[f"triage_{end}"])}
        job_id = run.focus.job_id if gathering.slurm_job else None
        command = _playbook("scrape_faults", inventory, nodelist=abbreviate(run.hosts), job_id=job_id or "", **given)
        return [_step("Read the kernel logs and devices", command)]
    if len(answering) > 1:
        launcher = "slurm" if gathering.slurm_job else ""
        command = _playbook("bisect", inventory, nodelist=abbreviate(answering), launcher=launcher)
        return [_step("Test the nodes in doubt", command)]
    return []


def _needs_submitting(report: dict[str, Any]) -> bool:
    """Not a job that is done, nor one that Slurm runs or will run again: that would be a second copy."""
    job = report.get("slurm_job", {})
    return report["verdict"]["outcome"] not in ("completed", "running") and not (
        job.get("running") or job.get("requeued")
    )


def _playbook(name: str, inventory: list[str], **variables: str) -> list[str]:
    given = [_extra_variable(f"triage_{key}", value) for key, value in variables.items() if value]
    return ["ansible-playbook", f"gpuops.triage.{name}", *inventory, *(word for one in given for word in ("-e", one))]


def _extra_variable(name: str, value: str) -> str:
    # In NAME=VALUE, Ansible gives spaces, quotes and backslashes a meaning.
    return json.dumps({name: value}, ensure_ascii=False) if re.search(r"""[\s"'\\]""", value) else f"{name}={value}"


def _step(purpose: str, words: list[str], rest: str = "") -> dict[str, str]:
    return {"purpose": purpose, "command": shlex.join(words) + rest}
