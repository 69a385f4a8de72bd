---
# Findings that come from a device's, the scheduler's or a process's state, not from a line.
defaults:
  cause: node
  advice: The finding brings its own.
signatures:
  - {id: gpu-ecc-count, title: GPU has counted uncorrectable memory errors, state: pending, weight: weak}
  - {id: gpu-remap-failed, title: GPU could not remap a faulty memory row, state: pending}
  - {id: gpu-unrepairable-memory, title: GPU memory cannot be repaired, state: pending}
  - {id: gpu-remap-pending, title: GPU memory awaits row remapping, state: pending}
  - {id: gpu-retirement-pending, title: GPU memory awaits page retirement, state: pending}
  - {id: gpu-repair-pending, title: GPU awaits a repair, state: pending}
  - {id: gpu-reset-required, title: GPU needs a reset, state: pending}
  - {id: gpu-recovery-action, title: GPU asks for a reset or reboot, state: pending}
  - {id: gpu-driver-mismatch, title: GPU driver and its libraries differ, state: pending, widespread: application}
  - {id: gpu-missing, title: GPU is missing, state: outage}
  - {id: gpu-unreadable, title: GPU cannot be queried, state: outage}
  - {id: gpu-tool-hung, title: GPU driver hangs when queried, state: outage}
  - {id: gpu-driver-down, title: GPU driver offers no GPU, state: outage, widespread: application}
  - {id: gpu-fabric-not-ready, title: GPU has not joined the NVLink fabric, state: outage, widespread: application}
  - {id: gpu-fabric-unhealthy, title: GPU is unhealthy on the NVLink fabric, state: outage, widespread: network}
  - {id: no-nvidia-gpus, title: the host is not built with NVIDIA GPUs, cause: none}
  - {id: no-amd-gpus, title: the host is not built with AMD GPUs, cause: none}
  - {id: ib-adapter-hung, title: network adapter hangs when queried, state: outage}
  - {id: ib-port-down, title: InfiniBand or RoCE port is down, cause: network, blames: reporter, log: kernel}
  - {id: ib-port-slow, title: InfiniBand or RoCE port runs slowly, cause: none}
  - {id: host-unreachable, title: no answer from the host, cause: unknown}
  - {id: host-rebooted, title: rebooted during the job}
  - {id: unkillable-process, title: a process cannot be killed, state: leftover, widespread: storage}
  - {id: gpu-memory-not-freed, title: GPU memory was not freed, state: leftover}
  - {id: slurm-job-node-fail, title: Slurm lost the node}
  - {id: slurm-job-boot-fail, title: the node did not boot}
  - {id: slurm-node-broken, title: Slurm took the node out of service}
  - {id: slurm-job-out-of-memory, title: out of host memory, cause: application, explains_kill: true}
  - {id: slurm-job-timeout, title: time limit reached, cause: scheduler}
  - {id: slurm-job-deadline, title: deadline reached, cause: scheduler}
  - {id: slurm-job-preempted, title: job was preempted, cause: scheduler}
  - {id: slurm-job-requeued, title: job was requeued, cause: scheduler}
  - {id: slurm-job-cancelled, title: job was cancelled, cause: scheduler, weight: weak, action: investigate}
