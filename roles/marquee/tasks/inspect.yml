---
- name: Look at Docker, Traefik and the Genies
  marquee_info:
    about: genies
    https_port: "{{ marquee_https_port }}"
    suspects: "{{ marquee_suspects }}"
    secrets_file: "{{ marquee_secrets_file }}"
