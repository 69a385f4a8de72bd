"""Whether a job runs again, and where."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...model.hostlist import fold
from ...model.verdict import Cause
from ...text import plural
from .journal import COMPLETED, TIMEOUT, JobAttempt


class TooFewNodes(Exception):
    """The message says how many are needed, and why each of the others cannot be used."""


def why_not(attempt: JobAttempt, retries: int) -> str | None:
    """Why there is no attempt after this one: None if there should be, and empty if the job is done."""
    verdict = attempt.verdict
    assert verdict
    if attempt.status == COMPLETED:
        return ""
    if verdict.cause is Cause.APPLICATION:
        return "the error is the application's, and would come again on any node"
    if verdict.cause is Cause.SCHEDULER:
        return "it was the scheduler's doing, and no node's"
    if verdict.cause is not Cause.NODE:
        return f"nothing shows that a node caused the {'timeout' if attempt.status == TIMEOUT else 'failure'}"
    if not set(verdict.suspects) & set(attempt.hosts):
        return "a node is at fault, but nothing says which"
    if attempt.number > retries:
        return f"triage_job_retries is {retries}" + (", and that is used up" if retries else "")
    return None


def choose(hosts: Sequence[str], unusable: Mapping[str, str], wanted: int | None, last: Sequence[str]) -> list[str]:
    """The members of the next attempt. A spare takes the place of the node that leaves, so the others keep rank."""
    taken = set(last)
    spares = [host for host in hosts if host not in unusable and host not in taken]
    if not last:
        if len(spares) < (wanted or 1):
            need = f"the job needs {plural(wanted, 'node')}, but only {len(spares)}" if wanted else "no node"
            raise TooFewNodes(f"{need} can be used{reasons(hosts, unusable)}")
        return spares[:wanted]
    leaving = [host for host in last if host in unusable]
    if len(spares) < len(leaving):
        raise TooFewNodes(
            f"too few spares: replacing {fold(leaving)} takes {len(leaving)}, and there "
            f"{'is' if len(spares) == 1 else 'are'} {len(spares) or 'none'}"
            f"{reasons([host for host in hosts if host not in taken], unusable)}. "
            "Add hosts, or set triage_job_nodes below their number"
        )
    replacement = dict(zip(leaving, spares, strict=False))
    return [replacement.get(host, host) for host in last]


def reasons(hosts: Sequence[str], unusable: Mapping[str, str]) -> str:
    by_reason: dict[str, list[str]] = {}
    for host in hosts:
        if host in unusable:
            by_reason.setdefault(unusable[host], []).append(host)
    return f" ({'; '.join(f'{fold(names)}: {reason}' for reason, names in by_reason.items())})" if by_reason else ""
