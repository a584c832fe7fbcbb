---
- name: Pull the image
  genie_image:
    state: present
    logins: staged
  when: not genie_chat_claim.facts.has_image

- name: Create the volumes and run the container
  genie_project:
    state: started
    recreate: "{{ genie_chat_staged.changed | default(genie_chat_recreate) }}"
