---
- name: Look at Docker, Traefik and the Genies
  marquee_program:
    name: survey
    secrets_file: "{{ marquee_secrets_file }}"
    request:
      suspects: "{{ marquee_suspects }}"
      https_port: "{{ marquee_https_port }}"
