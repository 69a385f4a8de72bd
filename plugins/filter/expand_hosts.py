DOCUMENTATION = """
name: expand_hosts
short_description: List the names in a Slurm host list
description:
  - Expands ranges, keeping zero padding and the order given, and drops repeated names.
positional: _input
options:
  _input:
    description: A host list such as V(gpu[01-32,40]).
    type: str
    required: true
"""

EXAMPLES = """
- name: Print gpu01, gpu02 and gpu07
  ansible.builtin.debug:
    msg: "{{ 'gpu[01-02,07]' | gpuops.triage.expand_hosts }}"
"""

RETURN = """
_value:
  description: The host names.
  type: list
  elements: str
"""

from collections.abc import Callable
from typing import Any

from ..plugin_utils.errors import InputError
from ..plugin_utils.model import hostlist


def expand_hosts(hosts: Any) -> list[str]:
    if not isinstance(hosts, str):
        raise InputError("expand_hosts takes a host list such as gpu[01-32,40]")
    return hostlist.expand(hosts)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"expand_hosts": expand_hosts}
