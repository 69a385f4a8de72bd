"""Files that each hold a whole run, whatever they are called."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..model.logs import Log
from ..model.signature import LogKind

_STREAM = re.compile(r"\.(?:std)?(?:out|err)$")

Output = tuple[str | None, str]


def output_of(log: Log) -> Output:
    """What is equal for one launch's stdout and stderr."""
    return log.host, _STREAM.sub("", log.source)


def numbered_by_placement(logs: Sequence[Log]) -> dict[Log, int]:
    """Oldest first, where each log lists every rank of its job, and no two have them on the same hosts."""
    in_order = sorted((log for log in logs if log.is_file), key=lambda log: (log.modified or 0, log.source))
    placements = {output_of(log): hosts for log in in_order if (hosts := _hosts_of_all_ranks(log))}
    with_errors = {output_of(log) for log in in_order if any(hit.signature.log is LogKind.JOB for hit in log.hits)}
    if len(set(placements.values())) < max(2, len(placements)) or not with_errors.issubset(placements):
        return {}
    numbers = {output: number for number, output in enumerate(placements)}
    return {log: numbers[output_of(log)] for log in in_order if output_of(log) in numbers}


def _hosts_of_all_ranks(log: Log) -> tuple[str | None, ...]:
    world = max((clue.size for clue in log.clues), default=0)
    hosts = {clue.member: clue.writer.host for clue in log.clues if clue.member is not None and clue.size == world}
    # One host's log also shows whole communicators, of its own ranks.
    is_whole = len(hosts) == world and len(set(hosts.values())) > 1
    return tuple(hosts[member] for member in sorted(hosts)) if is_whole else ()
