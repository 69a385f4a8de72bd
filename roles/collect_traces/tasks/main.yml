---
- name: Start the run
  ansible.builtin.import_role:
    name: gpuops.triage._start
  vars:
    __triage_task: collect_traces
  when: __triage_started is undefined

- name: Collect the files
  ansible.builtin.import_role:
    name: gpuops.triage._evidence
    tasks_from: first
  vars:
    __triage_scrape: false
    __triage_look: true
  ignore_unreachable: true

- name: Look again at a job that stands still
  ansible.builtin.import_role:
    name: gpuops.triage._evidence
    tasks_from: look_again
  ignore_unreachable: true

- name: Collect the bulk traces
  ansible.builtin.import_role:
    name: gpuops.triage._evidence
    tasks_from: bulk
  ignore_unreachable: true

- name: Report
  ansible.builtin.import_role:
    name: gpuops.triage._report
