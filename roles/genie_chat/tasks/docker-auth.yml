---
- name: Send the registry credentials to a private Docker config
  genie_docker_auth:
    index: "{{ genie_chat_claim.facts.index }}"
  when: genie_chat_staged.changed # noqa: no-handler - it is the third of six steps
