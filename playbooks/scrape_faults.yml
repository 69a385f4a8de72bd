---
- name: Check the input
  ansible.builtin.import_playbook: tasks/start.yml
  vars:
    __triage_task: scrape_faults

- name: Scrape faults
  hosts: "{{ hostvars.localhost.__triage_hosts | default('!all') }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  ignore_unreachable: true
  any_errors_fatal: false
  vars:
    __triage_started: true
  tasks:
    - name: Scrape faults
      ansible.builtin.import_role:
        name: gpuops.triage.scrape_faults
        rolespec_validate: false
