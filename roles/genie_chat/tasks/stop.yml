---
- name: Read the Genie file
  genie_gate:
    operation: stop
    file: "{{ genie_chat_file }}"
    job: "{{ genie_chat_job }}"
    marquee: "{{ genie_chat_marquee }}"
  tags: [always, gate]

- name: Tear down
  ansible.builtin.import_tasks: teardown.yml

- name: Remove the credentials from the data volume
  genie_volume:
    state: without_credentials
  when: genie_chat_forget_credentials | bool
  tags: [teardown]
