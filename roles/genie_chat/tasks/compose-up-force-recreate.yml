---
# Included, so that the usual start skips one task and not three.
- name: Prepare what the container needs
  ansible.builtin.include_tasks: prepare.yml
  when: >-
    not genie_chat_claim.facts.has_image or not genie_chat_claim.facts.has_packages
    or (ansible_facts.genie_attempt.has_setup and genie_chat_claim.facts.has_parts)

- name: Create the volumes and run the container
  genie_project:
    state: started
    recreate: "{{ genie_chat_staged.changed | default(genie_chat_recreate) }}"
