DOCUMENTATION = """
name: fold_hosts
short_description: Fold host names into a Slurm host list
description:
  - Gives a list that C(sbatch --exclude) and C(--nodelist) accept, with zero padding kept.
positional: _input
options:
  _input:
    description: Host names, or a host list to fold further.
    type: raw
    required: true
"""

EXAMPLES = """
- name: Print gpu[01-02,07]
  ansible.builtin.debug:
    msg: "{{ ['gpu07', 'gpu01', 'gpu02'] | gpuops.triage.fold_hosts }}"
"""

RETURN = """
_value:
  description: The host list; empty when there are no hosts.
  type: str
"""

from collections.abc import Callable, Iterable
from typing import Any

from ..plugin_utils.errors import InputError
from ..plugin_utils.model import hostlist


def fold_hosts(hosts: Any) -> str:
    if isinstance(hosts, str):
        return hostlist.fold(hostlist.expand(hosts))
    names = list(hosts) if isinstance(hosts, Iterable) else [hosts]
    if not all(isinstance(name, str) for name in names):
        raise InputError("fold_hosts takes a list of host names")
    return hostlist.fold(names)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"fold_hosts": fold_hosts}
