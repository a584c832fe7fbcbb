---
- name: Read the Genie file
  genie_gate:
    purpose: stop
    file: "{{ genie_chat_file }}"
    job: "{{ genie_chat_job }}"
    marquee: "{{ genie_chat_marquee }}"
  tags: [always, gate]

- name: Tear down
  ansible.builtin.import_tasks: teardown.yml

- name: Remove the credentials from the data volume
  genie_shell:
    may_be_foreign: "{{ genie_chat_job | length > 0 }}"
    arguments: ["{{ genie_chat_job.orphan | default(false) | lower }}"]
    script: |
      has_data || exit 0
      # Its Agent may have been started here again, and the credentials are then that Genie's.
      [ "$1" = false ] || grep -qs "\"chat\": \"$chat\"" "$folder/owner.json" || exit 0
      trap end_helper EXIT
      in_volume rw python3 -I -c "$volume_secrets" forget "$secret_files"
  when: genie_chat_forget_credentials | bool
  tags: [teardown]
