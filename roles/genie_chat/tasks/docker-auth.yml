---
- name: Send the registry credentials to a private Docker config
  genie_docker_auth:
    file: "{{ genie_chat_file }}"
    index: "{{ genie_chat_claim.facts.index }}"
