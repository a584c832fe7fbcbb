---
- name: Check the confirmation
  genie_gate:
    operation: purge
    file: "{{ genie_chat_file }}"
    job: "{{ genie_chat_job }}"
    marquee: "{{ genie_chat_marquee }}"
    confirm: "{{ genie_chat_confirm }}"
  tags: [always, gate]

- name: Delete the data
  ansible.builtin.import_tasks: delete-data.yml
