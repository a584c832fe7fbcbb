---
- name: Read the Genie file
  ansible.builtin.import_tasks: copy-gate.yml

- name: Refuse a Marquee on which the Agent has data
  genie_shell:
    mode: hold
    script: |
      [ -f "$state/edge/subnets" ] || refuse not-set-up "This Marquee is not set up yet."
      check_no_data
      [ -n "$(helper_image)" ] ||
        refuse no-image "The Marquee has no runtime image to restore with. Get one with: geniectl marquee images"
  when: "'check' in genie_chat_restore_parts"
  tags: [gate]

- name: Refuse a Marquee on which a moved Genie could not start
  when: "'image' in genie_chat_restore_parts"
  tags: [gate]
  block:
    - name: Look for the image
      genie_shell:
        mode: look
        arguments: ["{{ ansible_facts.genie_attempt.runtime_image }}"]
        script: |
          ! docker image inspect "$image" >/dev/null 2>&1 || exit 0
          [ "$image" != "$1" ] ||
            refuse no-image "The Marquee lacks the image $image. Get it on the Marquee's page, or with: geniectl marquee images"
          echo missing
      register: genie_chat_image

    - name: Pull the Agent's own image
      genie_pull:
        file: "{{ genie_chat_file }}"
      when: genie_chat_image.stdout == 'missing'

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
          check_no_data
          trap end_helper EXIT
          has_data || made_by=$run
          mkdir -p "$state/incomplete"
          echo "$made_by $copy" >"$marker.draft"
          sync "$marker.draft" && mv "$marker.draft" "$marker" && sync "$state/incomplete"
          has_data || create_data_volume --label "genie-fleet.restore=$run"
          in_volume rw sh -c 'find . -mindepth 1 -delete; df -Pm . | tail -n 1' </dev/null |
            { read -r _ _ _ free _; [ "$free" -ge "$1" ]; } ||
            refuse low-disk "The Marquee's disk is too full: the restore needs $1 MB free."
          in_volume rw sh -c 'python3 -I -X utf8 -c "$0" unpack && sync -f .' "$volume_unpack"
      tags: [restore]

    - name: Compare the volume with the snapshot
      genie_copy:
        action: feed
        doing: Verifying
        store: "{{ genie_chat_backups_file }}"
        repository: "{{ genie_chat_job.repository | default('') }}"
        snapshot: "{{ genie_chat_found.facts }}"
        script: |
          has_data || refuse bad-input "The volume was deleted during the restore."
          trap end_helper EXIT
          in_volume ro python3 -I -X utf8 -c "$volume_unpack" compare
      register: genie_chat_verified
      tags: [verify]

- name: Mark the volume complete
  genie_shell:
    mode: hold
    report: true
    script: |
      [ ! -e "$marker" ] || [ "$(cut -d ' ' -f 2 "$marker")" = "$copy" ] ||
        refuse superseded "A newer restore has taken this volume over."
      has_data || refuse data-missing "The volume was deleted during the restore."
      volume=$volume_mark
      case "$volume" in first | by-hand) volume=unlabelled-$copy ;; esac
      remember_volume # first, so that a volume is never complete and unknown
      rm -f "$marker"
      sync "$state/incomplete"
      printf '{"volume": "%s"}' "$volume"
  when: "'seal' in genie_chat_restore_parts and not ansible_check_mode"
  changed_when: true
  tags: [verify]
