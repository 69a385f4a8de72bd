"""Says which dumps triage_dump_live could not get."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ....module_utils.processes.pipes import STEM_VARIABLE
from ...bundle.records import HostRecord
from ...model.hostlist import describe
from ...text import plural

_FAILURES = {
    "incomplete": "the dump is incomplete",
    "no_answer": "no dump appeared",
    "no_reader": "nothing reads the pipe",
    "no_pipe": "the pipe does not exist",
    "stopped": "the process is stopped",
    "blocked": "the file system does not answer",
}


def dump_notes(hosts: Iterable[HostRecord]) -> list[str]:
    asked = {host.name: host.facts["live_dumps"] for host in hosts if not host.lost and "live_dumps" in host.facts}
    if asked and not any(answer["ranks"] for answer in asked.values()):
        note = f"triage_dump_live: no dump could be requested, since no live rank was found with {STEM_VARIABLE} set"
        gap = next((gap for answer in asked.values() for gap in answer["gaps"]), None)
        return [f"{note}; {gap}" if gap else f"{note}."]
    failed: dict[str, list[str]] = defaultdict(list)
    for name, answer in asked.items():
        for rank in answer["ranks"]:
            if rank["outcome"] != "dumped":
                failed[_FAILURES.get(rank["outcome"]) or rank.get("detail", "it failed")].append(name)
    return [
        f"triage_dump_live: no whole dump from {plural(len(names), 'rank')} on {describe(set(names))}: {why}."
        for why, names in failed.items()
    ]
