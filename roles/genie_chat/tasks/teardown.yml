---
- name: Take the project down and keep its volumes
  genie_project:
    state: stopped
  tags: [teardown]
