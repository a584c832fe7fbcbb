---
- name: Remove a project whose chat no longer has a row
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Reap
      ansible.builtin.import_role:
        name: genie_chat
        tasks_from: reap
