---
- name: Find out what the host has
  marquee_info:
    about: host
    https_port: "{{ marquee_https_port }}"
  register: marquee_found
