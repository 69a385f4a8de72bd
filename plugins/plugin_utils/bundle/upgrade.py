"""Brings the records that 1.0.0 and 1.1.0 wrote to today's form, as they are read."""

from __future__ import annotations

from typing import Any

from ...module_utils.logscan.masking import quote_scan

Json = dict[str, Any]

_OUTCOME_BY_STATUS = {"completed": "completed", "timeout": "ended"}


def upgraded_host(stored: Json) -> Json:
    return stored | {"scans": _scans(stored.get("scans", {}))}


def upgraded_gathering(stored: Json) -> Json:
    return stored | {"loose_scans": _scans(stored.get("loose_scans", {}))}


def upgraded_step(stored: Json) -> Json:
    """A step used to bring a finished verdict. Now it brings what the decision needs."""
    if "verdict" not in stored:
        return stored
    step = dict(stored)
    verdict = step.pop("verdict")
    if verdict and step["name"] == "bisect":
        step["proof"] = {"lines": verdict["reasons"], "signature": verdict["signature"], "advice": ""}
    elif step["name"] == "job":
        step["section"] = step["section"] | {"attempts": list(map(upgraded_job_attempt, step["section"]["attempts"]))}
    return step


def upgraded_job_attempt(stored: Json) -> Json:
    if not stored["verdict"] or "outcome" in stored["verdict"]:
        return stored
    added = {"outcome": _OUTCOME_BY_STATUS.get(stored["status"], "failed"), "ranks": [], "code": ""}
    return stored | {"verdict": stored["verdict"] | added}


def _scans(stored: dict[str, Json]) -> dict[str, Json]:
    return {key: _scan(kept) if "ties" in kept["scan"] else kept for key, kept in stored.items()}


def _scan(kept: Json) -> Json:
    scan = dict(kept["scan"])
    scan["clues"] = scan.pop("ties")
    return kept | {"scan": quote_scan(scan)}
