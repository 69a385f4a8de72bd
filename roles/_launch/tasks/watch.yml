---
- name: Take a turn
  ansible.builtin.import_tasks: turn.yml

- name: Wait again
  ansible.builtin.include_tasks: "{{ __launch_tasks }}"
  loop: "{{ ['turn.yml'] * __launch_next.turns + ['watch.yml'] }}"
  loop_control:
    loop_var: __launch_tasks
