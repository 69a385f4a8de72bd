---
- name: Wait for the members
  gpuops.triage.launch_member:
    folder: "{{ __launch_folder }}"
    step: watch
  ignore_unreachable: true

- name: See what has ended
  gpuops.triage.launch_round:
    folder: "{{ __launch_folder }}"
  run_once: true
  register: __launch_next

- name: Leave out the members that are done
  ansible.builtin.meta: end_role
  when: inventory_hostname not in __launch_next.visit
