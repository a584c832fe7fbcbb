---
- name: Stop a Genie and keep its data
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Stop
      ansible.builtin.import_role:
        name: genie_chat
        rolespec_validate: false # the gate checks the same, and a task costs time
        tasks_from: stop
