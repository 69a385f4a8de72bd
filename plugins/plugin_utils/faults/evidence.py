"""What the judgement is given, and what it gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..verdict_model import Verdict
from .model import Fault


@dataclass
class ScannedSource:
    scan: dict[str, Any]  # as a Scanner gives it
    host: str | None = None  # where the file lay; None for a shared or loose file
    modified: float | None = None  # the file's time, on its host's clock


@dataclass
class HostFacts:
    status: str = "ok"  # ok, partial, unreachable, timeout or failed
    reason: str = ""
    access_denied: bool = False  # the host answered, but refused the login
    route_problem: bool = False  # its silence was not shown to be its own
    clock_offset: float = 0.0  # host minus controller, in seconds
    utc_offset: float | None = None  # seconds east of UTC, for stamps with no zone
    aliases: list[str] = field(default_factory=list)  # host names and IP addresses
    node_rank: int | None = None
    booted: float | None = None  # when it last booted, on the controller's clock


@dataclass
class FaultEvidence:
    scans: list[ScannedSource] = field(default_factory=list)
    hosts: dict[str, HostFacts] = field(default_factory=dict)  # the job's hosts, as far as they are known
    since: float | None = None  # on the controller's clock
    until: float | None = None
    extra: list[Fault] = field(default_factory=list)  # from device state and the scheduler


@dataclass
class Judgement:
    verdict: Verdict
    faults: list[Fault] = field(default_factory=list)  # the deciding one, then causes, symptoms and information
    older_faults: list[Fault] = field(default_factory=list)  # not this job's cause, and not known to be reset
    rank_hosts: dict[int, str] = field(default_factory=dict)
    first: Fault | None = None
    gpus: dict[str, list[dict[str, str]]] = field(default_factory=dict)  # by host: gpu, uuid, serial, driver
    leftovers: list[Fault] = field(default_factory=list)  # what keeps a host unusable, whatever the cause
