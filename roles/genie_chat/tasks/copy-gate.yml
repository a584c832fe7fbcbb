---
- name: Read the Genie file
  genie_gate:
    purpose: copy
    file: "{{ genie_chat_file }}"
    job: "{{ genie_chat_job }}"
    marquee: "{{ genie_chat_marquee }}"
  tags: [always, gate]
