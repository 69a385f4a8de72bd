---
- name: Ask NCCL's RAS port
  gpuops.triage.ask_nccl_ras:
  ignore_unreachable: true
