from __future__ import annotations

DOCUMENTATION = r"""
name: srun
short_description: Reach the nodes of your running Slurm job without SSH
description:
  - Runs each command as a step of the job, with C(srun --jobid --overlap) on the controller. It needs Slurm 22.05.
  - You must own the job. Commands run as you, whatever C(ansible_user) says, and see the job's GPUs and its limits.
  - Slurm ends whatever a command leaves running, so C(async) does not work. C(become) works only without a password.
author: The gpuops.triage maintainers
options:
  job_id:
    description:
      - The job, array task (V(81234_5)) or heterogeneous job. Quote it in YAML.
      - Set by C(triage_job_id), C(ansible_srun_job_id) or, inside a job, E(SLURM_JOB_ID).
    type: str
    env:
      - name: SLURM_JOB_ID
    vars:
      - name: ansible_srun_job_id
      - name: triage_job_id
  node:
    description: The node's name in Slurm, from C(ansible_srun_node). By default, its name in the inventory.
    type: str
    vars:
      - name: inventory_hostname
      - name: ansible_srun_node
  timeout:
    description: How many seconds Slurm may take to grant a step.
    type: int
    default: 10
    env:
      - name: ANSIBLE_TIMEOUT
    ini:
      - section: defaults
        key: timeout
    vars:
      - name: ansible_timeout
    cli:
      - name: timeout
  pipelining:
    description: Send modules on standard input. Without it, each takes several steps.
    type: bool
    default: true
    env:
      - name: ANSIBLE_PIPELINING
    ini:
      - section: defaults
        key: pipelining
      - section: connection
        key: pipelining
    vars:
      - name: ansible_pipelining
"""

EXAMPLES = r"""
# ansible all -i gpu01,gpu02 -c gpuops.triage.srun -e ansible_srun_job_id=81234 -a nvidia-smi
- name: Look inside a running job
  hosts: gpu
  connection: gpuops.triage.srun
  vars:
    ansible_srun_job_id: "81234"
  tasks:
    - name: List the GPUs
      ansible.builtin.command: nvidia-smi -L
      changed_when: false
"""

import shlex
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.connection import ConnectionBase

from ..plugin_utils.slurm import steps
from ..plugin_utils.slurm.client import SlurmError
from ..plugin_utils.transport import internals
from ..plugin_utils.transport.srun import TRANSPORT, put_file

# A site's task prolog may print before the command does.
_FILE_BEGINS = "gpuops.triage file:"


class Connection(ConnectionBase):
    transport = TRANSPORT
    has_pipelining = True
    has_tty = False
    _step: steps.NodeStep | None = None

    def find_step(self, job_id: str | None = None) -> steps.NodeStep:
        if internals.become_prompts(self):
            raise SlurmError("srun cannot answer a prompt: use become without a password, or none")
        if not (job_id := job_id or self.get_option("job_id")):
            raise SlurmError("the srun connection needs a running job: set triage_job_id or ansible_srun_job_id")
        return steps.find(str(job_id), str(self.get_option("node")), self.get_option("timeout"))

    def _connect(self) -> Connection:
        self._connected = True
        return self

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> steps.Ended:
        super().exec_command(cmd, in_data=in_data, sudoable=sudoable)
        try:
            self._step = self._step or self.find_step()
            self._display.vvv(f"EXEC in job {self._step.job_id}: {cmd}", host=self._step.node)
            return self._step.run(cmd, in_data or b"", self.get_option("timeout"))
        except SlurmError as error:
            raise AnsibleConnectionFailure(str(error)) from None

    def put_file(self, in_path: str, out_path: str) -> None:
        put_file(self.exec_command, in_path, out_path)

    def fetch_file(self, in_path: str, out_path: str) -> None:
        status, output, errors = self.exec_command(f"echo {_FILE_BEGINS} && cat < {shlex.quote(in_path)}")
        if status:
            raise AnsibleError(f"cannot read {in_path}: {errors.decode(errors='replace').strip()}")
        Path(out_path).write_bytes(output.partition(f"{_FILE_BEGINS}\n".encode())[2])

    def close(self) -> None:
        self._connected = False
