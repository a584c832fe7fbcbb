---
- name: Check that the reaper sent this run
  genie_gate:
    operation: reap
    file: "{{ genie_chat_file }}"
    job: "{{ genie_chat_job }}"
    marquee: "{{ genie_chat_marquee }}"
  tags: [always, gate]

- name: Delete the orphan
  ansible.builtin.import_tasks: delete-data.yml
