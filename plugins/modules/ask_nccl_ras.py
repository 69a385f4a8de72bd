from __future__ import annotations

DOCUMENTATION = r"""
module: ask_nccl_ras
short_description: Ask the RAS port of a hung job's NCCL which ranks are behind
description:
  - A step of the role C(postmortem), with C(triage_nccl_ras). One host asks twice, after the stacks have been saved.
options:
  ranks:
    description: The pid and start of each of the job's ranks on this host. The action fills it in.
    type: list
    elements: list
    required: true
author: The gpuops.triage maintainers
"""

EXAMPLES = r"""
- name: Ask NCCL's RAS port
  gpuops.triage.ask_nccl_ras:
  ignore_unreachable: true
"""

RETURN = r"""
# The replies go to the bundle.
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.live import ras


def main() -> None:
    module = AnsibleModule({"ranks": {"type": "list", "elements": "list", "required": True}}, no_log=True)
    module.exit_json(**ras.main(module.params))


if __name__ == "__main__":
    main()
