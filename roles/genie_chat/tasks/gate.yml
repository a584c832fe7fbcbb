---
- name: Check the Agent and the Marquee
  genie_gate:
    operation: deploy
    file: "{{ genie_chat_file }}"
    job: "{{ genie_chat_job }}"
    marquee: "{{ genie_chat_marquee }}"
    start_empty: "{{ genie_chat_start_empty }}"
    confirm: "{{ genie_chat_confirm }}"

- name: Claim the project and size up the host
  genie_project:
    state: claimed
  register: genie_chat_claim
