---
- name: Start the run
  ansible.builtin.import_role:
    name: gpuops.triage._start
  vars:
    __triage_task: postmortem
  when: __triage_started is undefined

- name: Scrape and save the small evidence
  ansible.builtin.import_role:
    name: gpuops.triage._evidence
    tasks_from: first
  vars:
    __triage_look: true
  ignore_unreachable: true

- name: Look again at a job that stands still
  ansible.builtin.import_role:
    name: gpuops.triage._evidence
    tasks_from: look_again
  ignore_unreachable: true

# A role of its own, so that end_role leaves only this part.
- name: Do the slower work
  ansible.builtin.import_role:
    name: gpuops.triage.postmortem
    tasks_from: later
    rolespec_validate: false

- name: Report
  ansible.builtin.import_role:
    name: gpuops.triage._report
