---
- name: Set up a Marquee
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Set up Docker, the firewall rule, the images and Traefik
      ansible.builtin.import_role:
        name: marquee
