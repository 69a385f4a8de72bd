from __future__ import annotations

DOCUMENTATION = r"""
module: cleanup_processes
short_description: End a job's leftover processes and prove that they are gone
description:
  - A step of the role C(cleanup). Its action makes the request from the C(triage_) variables.
  - Records each selected process, asks ranks for Flight Recorder dumps, sends TERM and then KILL, and checks the GPUs.
  - The selectors combine with AND, and descendants are included. With none, or only a user, the module refuses.
  - Process 1, the module's own ancestors, login shells and the daemons of SSH, Slurm and the GPUs are never signalled.
author: The gpuops.triage maintainers
attributes:
  check_mode:
    description: Lists the selected processes, and neither signals them nor asks for dumps.
    support: full
  diff_mode:
    description: There is no diff.
    support: none
options:
  step:
    description: V(look) only samples the selected processes, and is for every host before any has its V(end).
    type: str
    choices: [look, end]
    default: end
  request:
    description: What the action asks of the host. Not for use in a task.
    type: dict
"""

EXAMPLES = r"""
- name: End the leftover processes
  gpuops.triage.cleanup_processes:
"""

RETURN = r"""
killed:
  description: How many processes were ended. The report's C(cleanup) section describes each.
  returned: unless in check mode
  type: int
  sample: 9
survivors:
  description: How many are still there.
  returned: unless in check mode
  type: int
  sample: 0
msg:
  description: Why the host was not cleaned up.
  returned: when the selection was refused, or the process table could not be read
  type: str
  sample: this host has no user 'ml'
would_kill:
  description: The selected processes.
  returned: in check mode
  type: list
  elements: dict
  sample: [{pid: 4211, ppid: 1, name: python, state: S, user: ml, command: python train.py, wchan: null, gpus: []}]
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.processes import request


def main() -> None:
    options = {"step": {"choices": ["look", "end"], "default": "end"}, "request": {"type": "dict"}}
    module = AnsibleModule(options, supports_check_mode=True, no_log=True)
    module.exit_json(**request.main(module.params))


if __name__ == "__main__":
    main()
