"""Whether the host that a file names as its own is outside a Slurm job."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..model.hosts import Host, HostNames, is_built_like, is_loopback
from ..slurm.model import SlurmJob

_CONTAINER_ID = re.compile(r"[0-9a-f]{6,64}")


class JobNodes:
    def __init__(self, job: SlurmJob, visited: Iterable[Host] = ()) -> None:
        # Without accounting, the nodes of an earlier attempt are not known.
        self._nodes = job.all_nodes if all(attempt.recorded for attempt in job.attempts) else []
        hosts = {host.name: host for host in visited}
        names = HostNames.of(hosts.values())
        found = {node: hosts.get(names.find(node) or "") for node in self._nodes}
        # A node need not call itself what Slurm does.
        hostnames = {node: [host.hostname] for node, host in found.items() if host and host.hostname}
        self._names = HostNames(self._nodes, hostnames)
        self._all_hostnames_are_known = bool(hostnames) and len(hostnames) == len(self._nodes)

    def is_another_node(self, name: str) -> bool:
        """For certain: it is named as the job's nodes are."""
        return is_built_like(name, self._nodes) and not self._names.find(name)

    def is_another_host(self, name: str) -> bool:
        """Most likely: only a container on one of the job's nodes could have that name too."""
        is_anonymous = is_loopback(name) or _CONTAINER_ID.fullmatch(name)
        return self._all_hostnames_are_known and not is_anonymous and not self._names.find(name)
