"""What could not be looked at, which never counts as healthy."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..model.findings import Coverage
from ..model.hostlist import describe
from ..model.hosts import Host
from ..model.logs import Log


def coverage_of(hosts: Sequence[Host], logs: Sequence[Log], missing_path: str | None) -> Coverage:
    failed = [log for log in logs if log.read not in ("read", "absent")]
    # Most sites keep the kernel log from ordinary users, which leaves a job's own logs no less clean.
    kernel_closed = [log for log in failed if not log.is_file and log.read == "denied"]
    all_answered = all(host.answered for host in hosts)
    return Coverage(
        gaps=tuple(_gaps(hosts, failed)),
        no_log=all_answered and not logs,
        too_little=not all_answered or len(failed) > len(kernel_closed) or _leaves_a_host_unseen(logs),
        kernel_log_closed=bool(kernel_closed),
        missing_path=missing_path,
    )


def _leaves_a_host_unseen(logs: Sequence[Log]) -> bool:
    read = [log for log in logs if log.read == "read"]
    if not any(log.lines or not log.is_file for log in read):
        return True
    if any(log.is_file for log in logs) and not any(log.is_file for log in read):
        return True
    covered = {log.host for log in read}
    return None not in covered and any(log.host not in covered for log in logs)


def _gaps(hosts: Sequence[Host], failed: Sequence[Log]) -> list[str]:
    on_hosts: dict[str, set[str]] = defaultdict(set)
    for host in hosts:
        if host.refused_login:
            on_hosts["The login was refused, which is a matter of access and not a fault, on"].add(host.name)
        elif host.route_problem:
            on_hosts["The way in failed, which says nothing of the nodes, so nothing was checked on"].add(host.name)
        elif not host.answered:
            on_hosts[f"Nothing could be checked ({host.status}) on"].add(host.name)
    elsewhere = []
    for log in failed:
        how = log.read.replace("_", " ")
        if log.host:
            what = "A log file" if log.is_file else f"The source {log.source}"
            on_hosts[f"{what} could not be read in full ({how}) on"].add(log.host)
        else:
            elsewhere.append(f"{log.source} could not be read in full: {log.why_unread or how}.")
    return [f"{gap} {describe(names)}." for gap, names in on_hosts.items()] + elsewhere[:5]
