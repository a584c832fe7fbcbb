---
- name: Remove long-stopped containers and replaced images
  marquee_prune:
    installation: "{{ marquee_installation }}"
    seconds: "{{ marquee_prune_after_seconds }}"
