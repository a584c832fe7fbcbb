---
# The only task that can delete a volume. Only purge.yml and reap.yml import it.
- name: Delete the project, its volumes and its files
  genie_project:
    state: absent
    keep_volumes: "{{ genie_chat_job.keep_volumes | default(false) }}"
    surveyed_mark: "{{ genie_chat_job.surveyed_mark | default('') }}"
  tags: [delete-data]
