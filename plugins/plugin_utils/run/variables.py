"""Reading the user's triage_ variables, and refusing those that Ansible or a typing slip has spoilt."""

from __future__ import annotations

import codecs
import difflib
import os
import re
from collections.abc import Collection, Mapping
from typing import Any

from ..errors import InputError
from ..model.hostlist import fold
from ..settings.model import all_variables

Given = Mapping[str, Any]
# YAML may follow a UTF-8 mark. An INI file's first group may not.
_UNREADABLE_STARTS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF8 + b"[")


def is_input(name: str) -> bool:
    """triage_result is what an earlier role left."""
    return name == "node_rank" or (name.lower().startswith("triage_") and name != "triage_result")


def refuse_cut_values(names: Collection[str]) -> None:
    """Ansible splits `-e name="two words"` at the space, and keeps the rest as variables of these names."""
    if any(name == "_raw_params" or name.startswith("-") for name in names):
        raise InputError(
            'Ansible cut a value given as -e name="two words" at its first space. '
            """Write -e '{"name": "two words"}' or -e 'name="two words"'"""
        )


def refuse_misread_inventory(hosts: Collection[str], sources: Collection[str]) -> None:
    """Ansible only warns of a file that it cannot parse, and keeps the scraps, which would pass for dead nodes."""
    for source in sources:
        if os.path.isfile(source) and os.access(source, os.R_OK):
            with open(source, "rb") as file:
                if file.read(4).startswith(_UNREADABLE_STARTS):
                    raise InputError(f"Ansible cannot read {source}: save it as UTF-8 with no byte order mark")
    for host in hosts:
        if host.startswith("\ufeff"):
            raise InputError(f"Ansible read a byte order mark as part of {host[1:]}: save the inventory without one")
        if not host.isprintable() or host.startswith("```"):
            raise InputError(f"Ansible took {host!a} for a host: remove the stray characters from the inventory")


def refuse_unknown(names: Collection[str], near_misses_only: bool) -> None:
    for name in sorted(set(names) - set(all_variables())):
        close = difflib.get_close_matches(name.lower(), all_variables(), 1, 0.85 if near_misses_only else 0.7)
        if close or not near_misses_only:
            hint = f"did you mean {close[0]}?" if close else "docs/variables.md lists them"
            raise InputError(f"{name} is not a variable of gpuops.triage: {hint}")


def as_typed(name: str, value: int, source: str) -> str:
    """YAML and INI read the array job 81234_5 as 812345, and YAML reads 010 as 8. `source` is the file's text."""
    for typed in re.findall(rf"{name}\s*[=:]\s*([0-9][0-9_]*)\b", source):
        digits = typed.replace("_", "")
        if int(digits) == value or (re.fullmatch("0[0-7]+", digits) and int(digits, 8) == value):
            return str(typed)
    return str(value)


def value_of(given: Given, name: str) -> Any:
    """A template that cannot be filled in is kept as its error, and matters only for a host of the run."""
    if isinstance(value := given.get(name), InputError):
        raise value
    return value


def agreed(given: Mapping[str, Given], names: Collection[str]) -> dict[str, Any]:
    """The parsed values of `names`, from each host's variables. Run-wide ones must be the same on all.

    One that may differ, and does, has no value for the run: each host's task reads its own.
    """
    values = {}
    for name in names:
        declared = all_variables()[name]
        hosts_by_text: dict[str, list[str]] = {}
        for host, variables in given.items():
            hosts_by_text.setdefault(repr(value_of(variables, name)), []).append(host)
        readings = [(declared.read(name, given[hosts[0]].get(name)), hosts) for hosts in hosts_by_text.values()]
        values[name] = readings[0][0] if readings else declared.default
        if others := next((hosts for value, hosts in readings if value != values[name]), None):
            if not declared.per_host:
                raise InputError(
                    f"{name} applies to the whole run, but it differs between {fold(readings[0][1])} and {fold(others)}"
                )
            values[name] = declared.default
    return values
