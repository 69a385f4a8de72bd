"""Where a rank ran that has no process now."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from ..model.scope import Scope


def hosts_of_missing_ranks(missing: Sequence[int], seen: Mapping[int, str], scope: Scope) -> list[str]:
    """Empty unless each is certain. Launchers deal ranks out in blocks, one for each host."""
    attempt = scope.attempts[-1]
    block = max(Counter(seen.values()).values())
    host_of_block = {rank // block: host for rank, host in seen.items()}
    if any(host_of_block[rank // block] != host for rank, host in seen.items()):
        host_of_block = {}
    hosts = {rank: attempt.rank_hosts.get(rank) or host_of_block.get(rank // block) for rank in missing}
    unplaced = [rank for rank, host in hosts.items() if host is None]
    placed = {host for host in hosts.values() if host}
    # Whole hosts' worth of ranks were on the hosts that show none, if the numbers agree.
    others = [host for host in attempt.hosts if host not in placed and host not in set(seen.values())]
    for candidates in (others, [host for host in others if host in scope.hosts and not scope.hosts[host].answered]):
        if unplaced and len(unplaced) == block * len(candidates):
            return sorted({*placed, *candidates})
    return [] if unplaced else sorted(placed)
