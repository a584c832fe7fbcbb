---
- name: Start a provider's OAuth login
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Log in
      ansible.builtin.import_role:
        name: marquee
        tasks_from: login
