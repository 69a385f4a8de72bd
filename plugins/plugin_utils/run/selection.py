"""The node rank of each host of a run."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..bundle import files
from ..bundle.layout import Bundle
from ..errors import InputError
from ..model.hostlist import fold
from ..settings import parse


def node_ranks(full_list: Sequence[str], declared: Mapping[str, Any]) -> dict[str, int]:
    """The host variable node_rank, else the position in the full list, so that it holds whoever is left out."""
    ranks: dict[str, int] = {}
    owners: dict[int, str] = {}
    for position, host in enumerate(full_list):
        try:
            rank = position if declared.get(host) in (None, "") else parse.count(declared[host])
        except ValueError as error:
            raise InputError(f"node_rank of {host}: {error}") from None
        if owners.setdefault(rank, host) != host:
            raise InputError(f"{fold([owners[rank], host])} both have node rank {rank}: set node_rank on every host")
        ranks[host] = rank
    return ranks


def claim_node_ranks(bundle: Bundle, wanted: Mapping[str, int], fixed: Collection[str]) -> dict[str, int]:
    """A host keeps its folder in a bundle, whatever list a later run has. Those in `fixed` can take no other rank."""
    path = bundle.records / "node_ranks.json"
    with bundle.lock():
        owners = {int(rank): host for rank, host in files.read_json(path, {}).items()}
        ranks = {host: rank for rank, host in owners.items()}
        unused = itertools.count(max([-1, *owners, *wanted.values()]) + 1)
        for host in [host for host in wanted if host not in ranks]:
            if wanted[host] in owners and host in fixed:
                raise InputError(
                    f"{host} and {owners[wanted[host]]}, of another slice or an earlier run with id {bundle.root.name},"
                    f" both have node rank {wanted[host]}: set node_rank on every host"
                )
            ranks[host] = next(unused) if wanted[host] in owners else wanted[host]
        bundle.with_room(lambda: files.write_json(path, {rank: host for host, rank in ranks.items()}))
    return {host: ranks[host] for host in wanted}
