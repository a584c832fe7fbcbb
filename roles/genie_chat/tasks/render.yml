---
- name: Render the Compose file and fibe.yml
  genie_render:
    file: "{{ genie_chat_file }}"
    host: "{{ genie_chat_claim.facts.host }}"
    root_docker: "{{ genie_chat_root_docker | bool }}"
