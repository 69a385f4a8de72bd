"""Reads one report of NCCL's RAS, in JSON or as text."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

# 2.28.7 and 2.28.9 leave it out in each missing rank.
_WITHOUT_COMMA = re.compile(r'("nvml_dev": -?\d+)(?=\s+")')
_HEADING = re.compile(r"#\d+-\d+ \((\w+)\) (\w+)")
_COUNTS_DIFFER = re.compile(r"  Communicator ranks have different (\w+) operation counts")
_LAUNCHED = re.compile(
    r"  (?:(\d{1,9}) ranks have|Rank \d+ has) (?:launched up to operation (\d{1,20})|not launched any operations)"
)
_PROCESS = re.compile(r"[Pp]rocess (\d{1,9}) on node (\S+)")
_MISSING = ("INCOMPLETE", "DEAD")


class Member(NamedTuple):
    """A process of the job, as it calls itself."""

    address: str
    pid: int


@dataclass
class Launched:
    """The ranks of a communicator that have launched one operation equally often."""

    times: int
    size: int
    members: set[Member]  # text lists them only where they are few


@dataclass
class RasReport:
    # By communicator and operation, the lowest count first. Text has only the counts that differ.
    counts: dict[tuple[str, str], list[Launched]] = field(default_factory=dict)
    missing: set[Member] = field(default_factory=set)
    # Only from JSON: each member's rank, by the size of the communicator.
    ranks: dict[Member, dict[int, set[int]]] = field(default_factory=dict)


class _Rank(msgspec.Struct):
    rank: int
    host: str
    pid: int
    collective_counts: dict[str, int] = {}


class _Communicator(msgspec.Struct):
    hash: str
    size: int
    ranks: list[_Rank]
    secondary_hash: str = ""
    missing_ranks: list[_Rank] = []


class _Json(msgspec.Struct):
    communicators: list[_Communicator]


def read_report(reply: str) -> RasReport | None:
    """None if it is no report, or was cut short."""
    if "{" not in reply[:100]:
        return _from_text(reply) if "\nWarnings\n" in reply else None
    try:
        return _from_json(msgspec.json.decode(_WITHOUT_COMMA.sub(r"\1,", reply[reply.index("{") :]), type=_Json))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _from_json(parsed: _Json) -> RasReport:
    report = RasReport()
    for communicator in parsed.communicators:
        by_count: dict[tuple[str, int], set[Member]] = defaultdict(set)
        for rank in (*communicator.ranks, *communicator.missing_ranks):
            member = Member(rank.host, rank.pid)
            report.ranks.setdefault(member, {}).setdefault(communicator.size, set()).add(rank.rank)
            for operation_and_times in rank.collective_counts.items():
                by_count[operation_and_times].add(member)
        report.missing.update(Member(rank.host, rank.pid) for rank in communicator.missing_ranks)
        for (operation, times), members in sorted(by_count.items()):
            key = communicator.hash + communicator.secondary_hash, operation
            report.counts.setdefault(key, []).append(Launched(times, len(members), members))
    return report


def _from_text(reply: str) -> RasReport:
    report, communicator = RasReport(), ""
    groups: list[Launched] | None = None
    listed: set[Member] = set()  # takes the processes that the next lines name
    for line in reply.splitlines():
        if heading := _HEADING.match(line):
            communicator, groups = heading[1], None
            listed = report.missing if heading[2] in _MISSING else set()
        elif not line.startswith("  "):
            groups, listed = None, report.missing if line in _MISSING else set()
        elif differ := _COUNTS_DIFFER.match(line):
            groups = report.counts.setdefault((communicator, differ[1]), [])
        elif groups is not None and (launched := _LAUNCHED.match(line)):
            groups.append(Launched(int(launched[2] or 0), int(launched[1] or 1), listed := set()))
            groups.sort(key=lambda group: group.times)
        if process := _PROCESS.search(line):
            listed.add(Member(process[2], int(process[1])))
    return report
