---
- name: Look at what is to be ended
  ansible.builtin.import_role:
    name: gpuops.triage.cleanup
    tasks_from: look
    rolespec_validate: false

- name: Clean up
  ansible.builtin.import_role:
    name: gpuops.triage.cleanup
    tasks_from: hosts
    rolespec_validate: false

- name: Save the dumps and last lines that the ended ranks wrote
  ansible.builtin.import_role:
    name: gpuops.triage._evidence
    tasks_from: first
  vars:
    __triage_scrape: false
    __triage_look: false
  ignore_unreachable: true
