---
- name: Back up a Genie's data
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Back up
      ansible.builtin.import_role:
        name: genie_chat
        tasks_from: backup
