---
- name: Wait until the Genie answers over TLS
  genie_health:
    address: "{{ genie_chat_probe_address }}"
    ca_file: "{{ genie_chat_ca_file }}"
