---
- name: Start the run
  ansible.builtin.import_role:
    name: gpuops.triage._start
  vars:
    __triage_task: scrape_faults
  when: __triage_started is undefined

- name: Read the logs and devices
  ansible.builtin.import_role:
    name: gpuops.triage._evidence
    tasks_from: first
  vars:
    __triage_fetch: false
    __triage_look: true
  ignore_unreachable: true

- name: Look again at a job that stands still
  ansible.builtin.import_role:
    name: gpuops.triage._evidence
    tasks_from: look_again
  ignore_unreachable: true

- name: Report
  ansible.builtin.import_role:
    name: gpuops.triage._report
