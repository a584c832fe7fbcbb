---
- name: Send the prompt, skills and mounted files
  genie_stage:
    force: "{{ genie_chat_recreate }}"
    recovery: "{{ genie_chat_job.recovery | default(false) }}"
  register: genie_chat_staged
