"""Notices dead nodes under the `controller` launcher, where they would look like nodes that fail the test.

That launcher needs no SSH, so this never makes Ansible visit every host. It listens for each SSH server's greeting, and
leaves the few that stay silent for Ansible to try, since they may only be behind a jump host.
"""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ....module_utils.supervisor.peers import greets
from ...bundle import files
from ...run.state import Run
from ..launch.driver import place_of
from .journal import BisectJournal
from .search import Status

_NOTES = "bisect-liveness.json"


def doubtful_hosts(run: Run, journal: BisectJournal, hostvars: Mapping[str, Any]) -> list[str]:
    """The hosts to try before the next round. It looks at all of them first, and then at members of failed trials."""
    known = _first_look(run, hostvars)
    if "round" not in known:
        silent = [] if known["no_ssh"] else known["silent"]
    elif known["round"] < journal.rounds:
        failed = (entry for entry in journal.entries if entry.round == journal.rounds and entry.status != Status.PASS)
        members = {name for entry in failed for name in entry.nodes}
        silent = _silent(run, {name: port for name, port in known["ports"].items() if name in members})
    else:
        return []
    files.write_json(run.work / _NOTES, known | {"round": journal.rounds})
    return silent


def is_without_ssh(run: Run, hostvars: Mapping[str, Any]) -> bool:
    """Whether no host greets, and none has answered Ansible. Silence then says nothing of any one of them."""
    return _first_look(run, hostvars)["no_ssh"] and not any(run.host(name).answered for name in run.hosts)


def _first_look(run: Run, hostvars: Mapping[str, Any]) -> dict[str, Any]:
    known: dict[str, Any] | None = files.read_json(run.work / _NOTES)
    if known is None:
        places = {name: place_of(name, hostvars[name], name) for name in run.hosts}
        ports = {name: (place.address, place.ssh_port) for name, place in places.items() if place.ssh_port}
        silent = _silent(run, ports)
        for name in silent:
            del ports[name]
        known = {"ports": ports, "silent": silent, "no_ssh": len(silent) == len(run.hosts)}
        files.write_json(run.work / _NOTES, known)
    return known


def _silent(run: Run, ports: Mapping[str, tuple[str, int]]) -> list[str]:
    with ThreadPoolExecutor(run.forks) as pool:
        greeted = pool.map(lambda port: greets(*port), ports.values())
        return [name for name, alive in zip(ports, greeted, strict=True) if not alive]
