---
# A task of its own, since the ranks on every host fail once one of them is ended.
- name: Sample the ranks on all hosts first
  gpuops.triage.cleanup_processes:
    step: look
  ignore_unreachable: true
