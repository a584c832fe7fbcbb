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
    arguments:
      - "{{ [ansible_facts.genie_attempt.secret_paths, ansible_facts.genie_attempt.secret_settings] | to_json }}"
      - "{{ ansible_facts.genie_attempt.runtime_image }}"
    script: |
      data=${volumes%% *}
      [ -n "$(docker volume ls --quiet --filter "name=^$data\$")" ] || exit 0
      ! docker image inspect "$2" >/dev/null 2>&1 || image=$2
      docker run --rm --pull never --network none --cap-drop ALL --volume "$data:/data" \
        "$image" genie forget "$1"
  when: genie_chat_forget_credentials | bool
  tags: [teardown]
