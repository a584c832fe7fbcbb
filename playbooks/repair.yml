---
- name: Mend Traefik and unpause Genies, recreating none
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Repair
      ansible.builtin.import_role:
        name: marquee
        tasks_from: repair
