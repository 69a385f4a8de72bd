---
- name: Check the input
  ansible.builtin.import_playbook: tasks/start.yml
  vars:
    __triage_task: run_job

- name: Run a job
  hosts: "{{ hostvars.localhost.__triage_hosts | default('!all') }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  ignore_unreachable: true
  any_errors_fatal: false
  vars:
    __triage_started: true
  tasks:
    - name: Run a job
      ansible.builtin.import_role:
        name: gpuops.triage.run_job
        rolespec_validate: false
