---
- name: Check the input
  ansible.builtin.import_playbook: tasks/start.yml
  vars:
    __triage_task: collect_traces

- name: Collect traces
  hosts: "{{ hostvars.localhost.__triage_hosts | default('!all') }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  ignore_unreachable: true
  any_errors_fatal: false
  vars:
    __triage_started: true
  tasks:
    - name: Collect traces
      ansible.builtin.import_role:
        name: gpuops.triage.collect_traces
        rolespec_validate: false
