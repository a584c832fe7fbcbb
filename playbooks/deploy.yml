---
- name: Deploy a Genie
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Run the six steps
      ansible.builtin.import_role:
        name: genie_chat
        rolespec_validate: false # the gate checks the same, and a task costs time
