---
genie_chat_file: ""
genie_chat_confirm: ""
genie_chat_start_empty: false
genie_chat_forget_credentials: false
genie_chat_job: {}

# The Marquee is described once, in the inventory, for both roles.
genie_chat_marquee:
  root_domain: "{{ marquee_root_domain | default('') }}"
  https_port: "{{ marquee_https_port | default(443) }}"
  funded: "{{ marquee_funded | default(true) }}"
  funding_url: "{{ marquee_funding_url | default('') }}"
  status: "{{ marquee_status | default('active') }}"
  infra_state: "{{ marquee_infra_state | default('') }}"
genie_chat_probe_address: "{{ marquee_probe_address | default('') }}"
genie_chat_root_docker: "{{ marquee_root_docker | default(false) }}"
genie_chat_ca_file: "{{ marquee_ca_file | default('') }}"

genie_chat_backups_file: ""
genie_chat_snapshot: ""
genie_chat_restore_parts: [check, fill, seal]
