---
- name: Take the project down and keep its volumes
  genie_project:
    state: stopped
    asleep_link: "{{ genie_chat_job.asleep_link | default('') }}"
  tags: [teardown]
