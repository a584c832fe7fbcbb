---
- name: Set up a Marquee
  hosts: marquees
  gather_facts: false
  tasks:
    - name: Set up Traefik and the images
      ansible.builtin.import_role:
        name: marquee
