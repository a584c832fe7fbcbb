---
- name: Look at Docker, Traefik and the Genies
  marquee_program:
    name: survey
    request:
      suspects: "{{ marquee_suspects }}"
      https_port: "{{ marquee_https_port }}"
