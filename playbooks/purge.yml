---
- name: Purge a Genie and delete its data
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Purge
      ansible.builtin.import_role:
        name: genie_chat
        tasks_from: purge
