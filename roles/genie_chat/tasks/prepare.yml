---
- name: Pull the image
  genie_image:
    state: present
    logins: staged
  when: not genie_chat_claim.facts.has_image

- name: Add the system packages to the image
  genie_image:
    state: packaged
  when: not genie_chat_claim.facts.has_packages

- name: Try a changed setup script beside the running Genie
  genie_setup:
    host_cpus: "{{ genie_chat_claim.facts.host.cpus }}"
  when: ansible_facts.genie_attempt.has_setup and genie_chat_claim.facts.has_parts
