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
    script: |
      data=${volumes%% *}
      [ -n "$(docker volume ls --quiet --filter "name=^$data\$")" ] || exit 0
      # Any runtime image will do, and the host may lack the one that the Agent names by now.
      runtime=$(docker images --quiet --filter 'reference=genie-runtime:*-latest' | head -n 1)
      docker run --rm --pull never --network none --cap-drop ALL --volume "$data:/data" \
        "${runtime:-$image}" genie forget
  when: genie_chat_forget_credentials | bool
  tags: [teardown]
