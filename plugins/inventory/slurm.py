from __future__ import annotations

DOCUMENTATION = r"""
name: slurm
short_description: The nodes of a Slurm cluster, or of one job
description:
  - Asks C(scontrol) on the controller. The file's name must end in C(slurm.yml) or C(slurm.yaml).
  - A node must pass every filter. Each list may also be one comma-separated string.
  - Hosts are in the group C(slurm), and in C(partition_NAME) for each of their partitions.
  - Each host gets C(slurm_address), C(slurm_features), C(slurm_gres), C(slurm_partitions), C(slurm_reason) and
    C(slurm_states), and C(slurm_switch) (its leaf switch or block) where Slurm has a topology.
author: The gpuops.triage maintainers
extends_documentation_fragment:
  - ansible.builtin.constructed
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [gpuops.triage.slurm]
  partitions:
    description: Only nodes in any of these partitions.
    type: list
    elements: str
    default: []
  states:
    description:
      - Only nodes with any of these states or flags, such as V(idle), V(mixed), V(allocated), V(down), V(drain),
        V(not_responding) or V(powered_down).
      - As in C(sinfo), a drained node without jobs is V(idle) too; O(exclude_states) leaves it out.
    type: list
    elements: str
    default: []
  exclude_states:
    description: No nodes with any of these states or flags.
    type: list
    elements: str
    default: []
  features:
    description: Only nodes with all of these active features.
    type: list
    elements: str
    default: []
  job_id:
    description: Only the nodes of this job, running or finished. Each also gets its C(node_rank) in the job.
    type: raw
  timeout:
    description: How many seconds each Slurm command may take.
    type: float
    default: 30
"""

EXAMPLES = r"""
# gpu.slurm.yml: the working H100 nodes, grouped by switch
plugin: gpuops.triage.slurm
partitions: [gpu]
features: [h100]
exclude_states: [down, drain]
compose:
  ansible_host: slurm_address
keyed_groups:
  - key: slurm_switch
    prefix: switch
"""

import re
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Constructable

from ..plugin_utils.errors import InputError
from ..plugin_utils.run.variables import as_typed
from ..plugin_utils.settings import parse
from ..plugin_utils.slurm.inventory import NodeFilter, host_variables


class InventoryModule(BaseInventoryPlugin, Constructable):
    NAME = "gpuops.triage.slurm"

    def verify_file(self, path: str) -> bool:
        return super().verify_file(path) and path.endswith(("slurm.yml", "slurm.yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        given = self._read_config_data(path)
        # A mistyped filter would otherwise select the whole cluster.
        if unknown := sorted(map(str, set(given) - set(self.option_definitions))):
            raise AnsibleParserError(f"{unknown[0]} is not an option: see ansible-doc -t inventory {self.NAME}")
        try:
            hosts = host_variables(self._selection(given, path), parse.positive_seconds(self.get_option("timeout")))
        except (InputError, ValueError) as error:
            raise AnsibleParserError(str(error)) from None
        inventory.add_group("slurm")
        for host, variables in hosts.items():
            self._add(host, variables)

    def _selection(self, given: dict[str, Any], path: str) -> NodeFilter:
        job_id = self.get_option("job_id")
        if isinstance(job_id, int):
            job_id = as_typed("job_id", job_id, Path(path).read_text(errors="replace"))
        elif "job_id" in given and not job_id:
            raise InputError("job_id is empty")
        lists = ("partitions", "states", "exclude_states", "features")
        return NodeFilter(
            job_id=parse.text(job_id) if job_id else None,
            **{name: parse.strings(self.get_option(name) or []) for name in lists},
        )

    def _add(self, host: str, variables: dict[str, Any]) -> None:
        self.inventory.add_host(host, "slurm")
        for partition in variables["slurm_partitions"]:
            self.inventory.add_host(host, self.inventory.add_group("partition_" + re.sub(r"\W", "_", partition)))
        for name, value in variables.items():
            self.inventory.set_variable(host, name, value)
        strict = self.get_option("strict")
        self._set_composite_vars(self.get_option("compose"), variables, host, strict)
        self._add_host_to_composed_groups(self.get_option("groups"), variables, host, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, host, strict)
