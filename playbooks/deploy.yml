---
- name: Deploy a Genie
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Run the six steps
      ansible.builtin.import_role:
        name: genie_chat
