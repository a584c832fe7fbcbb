---
# meta/argument_specs.yml describes each of these.
genie_chat_file: ""
genie_chat_settings: {}
genie_chat_recreate: false
genie_chat_compose_overrides: {}
genie_chat_confirm: ""
genie_chat_start_empty: false
genie_chat_forget_credentials: false
genie_chat_job: {}

genie_chat_probe_address: "{{ marquee_probe_address | default('') }}"
genie_chat_root_docker: "{{ marquee_root_docker | default(false) }}"
genie_chat_ca_file: "{{ marquee_ca_file | default('') }}"

genie_chat_backups_file: ""
genie_chat_backups_settings: {}
genie_chat_snapshot: ""
genie_chat_restore_parts: [check, fill, seal]
