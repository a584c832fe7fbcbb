---
- name: Prune what one installation left on a Marquee
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Maintain
      ansible.builtin.import_role:
        name: marquee
        tasks_from: maintain
