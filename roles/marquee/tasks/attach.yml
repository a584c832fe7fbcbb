---
- name: Connect Traefik to the networks that it lacks
  marquee_script:
    name: attach-traefik.sh
