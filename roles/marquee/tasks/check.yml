---
- name: Find out what the host has
  marquee_program:
    name: facts
    request:
      https_port: "{{ marquee_https_port }}"
  register: marquee_found
