---
- name: Remove long-stopped containers and replaced images
  marquee_program:
    name: prune
    request:
      installation: "{{ marquee_installation }}"
      seconds: "{{ marquee_prune_after_seconds }}"
