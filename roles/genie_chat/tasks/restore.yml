---
- name: Read the Genie file
  ansible.builtin.import_tasks: copy-gate.yml

- name: Refuse a Marquee on which the Agent has data
  genie_shell:
    mode: hold
    script: |
      {{ genie_chat_in_volume }}
      [ -f "$state/edge/subnets" ] || refuse not-set-up "This Marquee is not set up yet."
      check_no_data
  when: "'check' in genie_chat_restore_parts"
  tags: [gate]

- name: Restore
  when: "'fill' in genie_chat_restore_parts"
  block:
    - name: Find the snapshot
      genie_copy:
        action: find
        store: "{{ genie_chat_backups_file }}"
        repository: "{{ genie_chat_job.repository | default('') }}"
        snapshot: "{{ genie_chat_snapshot }}"
      register: genie_chat_found
      tags: [restore]

    - name: Mark the volume incomplete, and fill it
      genie_copy:
        action: feed
        doing: Restoring
        store: "{{ genie_chat_backups_file }}"
        repository: "{{ genie_chat_job.repository | default('') }}"
        snapshot: "{{ genie_chat_found.facts }}"
        arguments: ["{{ genie_chat_found.facts.mb + ansible_facts.genie_attempt.min_free_disk_mb }}"]
        script: |
          {{ genie_chat_in_volume }}
          check_no_data
          trap end_helper EXIT
          has_data || made_by=$run
          mkdir -p "$state/incomplete"
          echo "$made_by $copy" >"$marker.draft"
          sync "$marker.draft" && mv "$marker.draft" "$marker" && sync "$state/incomplete"
          has_data || docker volume create --label "genie-fleet.installation=$installation" \
            --label "genie-fleet.agent=$agent" --label "genie-fleet.restore=$run" "$data" >/dev/null
          mount=rw in_volume sh -c 'find . -mindepth 1 -delete; df -Pm . | tail -n 1' </dev/null |
            { read -r _ _ _ free _; [ "$free" -ge "$1" ]; } ||
            refuse low-disk "The Marquee's disk is too full: the restore needs $1 MB free."
          mount=rw in_volume sh -c \
            'tar --extract --numeric-owner --preserve-permissions --delay-directory-restore && sync -f .'
      tags: [restore]

    - name: Compare the volume with the snapshot
      genie_copy:
        action: feed
        doing: Verifying
        store: "{{ genie_chat_backups_file }}"
        repository: "{{ genie_chat_job.repository | default('') }}"
        snapshot: "{{ genie_chat_found.facts }}"
        script: |
          {{ genie_chat_in_volume }}
          has_data || refuse bad-input "The volume was deleted during the restore."
          trap end_helper EXIT
          mount=ro in_volume tar --compare --numeric-owner >&2
      register: genie_chat_verified
      tags: [verify]

- name: Mark the volume complete
  genie_shell:
    mode: hold
    script: |
      {{ genie_chat_in_volume }}
      [ ! -e "$marker" ] || [ "$(cut -d ' ' -f 2 "$marker")" = "$copy" ] ||
        refuse superseded "A newer restore has taken this volume over."
      rm -f "$marker"
      sync "$state/incomplete"
  when: "'seal' in genie_chat_restore_parts and not ansible_check_mode"
  changed_when: true
  tags: [verify]
