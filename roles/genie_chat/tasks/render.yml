---
- name: Render the Compose file and fibe.yml
  genie_render:
    compose: "{{ lookup('ansible.builtin.template', 'compose.yml.j2', template_vars={'root_docker': genie_chat_root_docker | bool}) }}"
    overrides: "{{ genie_chat_compose_overrides }}"
