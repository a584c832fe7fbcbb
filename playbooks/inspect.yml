---
- name: Look at a Marquee and change nothing
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Inspect
      ansible.builtin.import_role:
        name: marquee
        tasks_from: inspect
