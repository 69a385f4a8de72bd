---
# Runs the round in __launch_folder: see plugins/plugin_utils/tasks/launch/__init__.py.
# Hosts leave by end_role, which costs no worker, where a skipped task would cost one for each host.
- name: Plan the launches
  gpuops.triage.launch_round:
    folder: "{{ __launch_folder }}"
  run_once: true
  register: __launch_next

- name: Leave out the hosts that need no visit
  ansible.builtin.meta: end_role
  when: inventory_hostname not in __launch_next.visit

- name: Start the members
  gpuops.triage.launch_member:
    folder: "{{ __launch_folder }}"
    step: start
  ignore_unreachable: true

- name: Watch them
  ansible.builtin.import_tasks: watch.yml
