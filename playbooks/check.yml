---
- name: Find out what a Marquee has, and change nothing
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Check
      ansible.builtin.import_role:
        name: marquee
        tasks_from: check
