"""Variables that say which processes are ended, and how patiently."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ...module_utils.processes.selection import Selection, UnsafeSelection
from ..errors import InputError
from . import parse
from .common import HostSettings
from .model import Settings, Variable, variable


def _pattern(value: Any) -> str:
    checked = parse.text(value)
    # A space at either end narrows a pattern, so it stays.
    return value.strip("\r\n") if isinstance(value, str) else checked


@dataclass(frozen=True)
class PostmortemCleanup(Settings):
    ROLES = ("postmortem",)

    cleanup: bool = variable(parse.boolean, False, "Also end the job's leftover processes.")


@dataclass(frozen=True)
class Selectors(Settings):
    PREFIX = "triage_cleanup_"
    ROLES = ("cleanup", "postmortem")

    pattern: str | None = variable(_pattern, None, "Select commands in which this regular expression is found.")
    user: str | None = variable(parse.text, None, "Select only this user's processes (a name or number).")
    gpu: bool = variable(parse.boolean, False, "Select processes that hold a GPU device open.")
    attempt: int | None = variable(
        parse.count,
        None,
        "Of a requeued Slurm job, the highest restart count to end. By default, the newest attempt is spared.",
    )


@dataclass(frozen=True)
class CleanupPatience(Settings):
    PREFIX = "triage_cleanup_"
    ROLES = ("cleanup", "postmortem", "run_job")

    dump_timeout: float = variable(
        parse.seconds, 10, "Seconds that ranks get to write Flight Recorder dumps before TERM; 0 does not ask them."
    )
    grace: float = variable(parse.seconds, 10, "Seconds between TERM and KILL.")
    kill_timeout: float = variable(
        parse.positive_seconds, 15, "Seconds after KILL until a process that is still there counts as a survivor."
    )


@dataclass(frozen=True)
class SafeSelection(Settings):
    """Declares nothing: it checks variables of three groups together, before any host is touched."""

    ROLES = Selectors.ROLES

    values: Mapping[str, Any]

    @classmethod
    def variables(cls) -> dict[str, Variable]:
        return {}

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        return cls(values)

    def check(self, task: str) -> None:
        if task != "cleanup" and not PostmortemCleanup.of(self.values).cleanup:
            return
        selectors = Selectors.of(self.values)
        try:
            Selection(job_id=HostSettings.of(self.values).job_id, **vars(selectors)).check()
        except UnsafeSelection as refusal:
            hint = "" if selectors.pattern else " (triage_job_id, triage_cleanup_pattern or triage_cleanup_gpu)"
            raise InputError(f"refusing to clean up: {refusal}{hint}") from None
