---
- name: Stop a Genie and keep its data
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Stop
      ansible.builtin.import_role:
        name: genie_chat
        tasks_from: stop
