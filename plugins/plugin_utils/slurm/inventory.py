"""Slurm's nodes as inventory hosts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from . import jobs, nodes

STATES = (
    *("allocated", "blocked", "cloud", "completing", "down", "drain", "drained", "draining", "dynamic_future"),
    *("dynamic_norm", "error", "external", "fail", "future", "idle", "invalid_reg", "maintenance", "mixed"),
    *("not_responding", "planned", "power_down", "power_up", "powered_down", "powering_down", "powering_up"),
    *("reboot_issued", "reboot_requested", "reserved", "unknown"),
)
_SHORT_STATES = {"alloc": "allocated", "comp": "completing", "maint": "maintenance", "mix": "mixed", "resv": "reserved"}


@dataclass
class NodeFilter:
    partitions: list[str]
    states: list[str]
    exclude_states: list[str]
    features: list[str]
    job_id: str | None


def host_variables(wanted: NodeFilter, timeout: float) -> dict[str, dict[str, Any]]:
    """The selected nodes, in Slurm's order, each with its variables."""
    states, excluded = _states(wanted.states), _states(wanted.exclude_states)
    cluster = nodes.read_nodes(timeout)
    _refuse_unknown("partition", wanted.partitions, {name for node in cluster.values() for name in node.partitions})
    _refuse_unknown("feature", wanted.features, {name for node in cluster.values() for name in node.features})
    names = _job_nodes(wanted.job_id, timeout) if wanted.job_id else list(cluster)
    switches = nodes.read_switches(timeout)
    found = {}
    for position, name in enumerate(names):
        # A cloud node of a finished job may have left the cluster.
        node = cluster.get(name) or nodes.Node(name, name, name, ["unknown"], [], [], "", "", None)
        if (
            (not wanted.partitions or set(wanted.partitions) & set(node.partitions))
            and (not states or states & set(node.state_names))
            and excluded.isdisjoint(node.state_names)
            and set(wanted.features) <= set(node.features)
        ):
            found[name] = {
                "slurm_address": node.address,
                "slurm_features": node.features,
                "slurm_gres": node.gres,
                "slurm_partitions": node.partitions,
                "slurm_reason": node.reason,
                "slurm_states": node.state_names,
                **({"slurm_switch": switches[name]} if name in switches else {}),
                **({"node_rank": position} if wanted.job_id else {}),
            }
    return found


def _job_nodes(job_id: str, timeout: float) -> list[str]:
    job = jobs.lookup(job_id, timeout)
    if not job.nodes:
        raise InputError(f"job {job_id} is {job.state} and has no nodes")
    return job.nodes


def _states(given: list[str]) -> set[str]:
    states = [_SHORT_STATES.get(state.lower(), state.lower()) for state in given]
    _refuse_unknown("state", states, set(STATES))
    return set(states)


def _refuse_unknown(kind: str, given: list[str], known: set[str]) -> None:
    for name in given:
        if name not in known:
            raise InputError(f"Slurm has no {kind} {name!r}; it has: {', '.join(sorted(known)[:40]) or 'none'}")
