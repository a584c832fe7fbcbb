---
- name: Connect Traefik to the chat's network, and write its route
  genie_route:
    state: present
