---
- name: Restore a Genie's data where it has none
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Restore
      ansible.builtin.import_role:
        name: genie_chat
        tasks_from: restore
