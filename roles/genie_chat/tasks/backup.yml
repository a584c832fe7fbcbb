---
- name: Read the Genie file
  ansible.builtin.import_tasks: copy-gate.yml

- name: Find out which data volume this is
  genie_shell:
    mode: hold
    report: true
    script: |
      [ ! -e "$marker" ] || refuse incomplete "The data on this Marquee is an unfinished restore."
      check_volume
      has_data || refuse bad-input "The Agent has no data on this Marquee."
      printf '{"volume": "%s", "volume_mark": "%s"}' "$volume" "$volume_mark"
  register: genie_chat_volume
  tags: [backup]

- name: Freeze the Genie and save its data volume
  genie_copy:
    action: save
    file: "{{ genie_chat_file }}"
    store: "{{ genie_chat_backups_file }}"
    filing:
      marquee: "{{ genie_chat_job.marquee | default(inventory_hostname) }}"
      marquee_id: "{{ genie_chat_job.marquee_id | default('') }}"
      volume: "{{ genie_chat_volume.facts.volume }}"
      by_teammate: "{{ genie_chat_job.by_teammate | default(false) }}"
    known_volumes: "{{ genie_chat_job.known_volumes | default({}) }}"
    arguments: ["{{ genie_chat_volume.facts.volume_mark }}"]
    script: |
      [ "$volume_mark" = "$1" ] && [ ! -e "$marker" ] ||
        refuse unhealthy "The data volume changed as the backup began."
      writers() { docker ps --quiet --filter "volume=$data" --filter status=running; }
      end_helper
      frozen=$(writers)
      trap 'end_helper; [ -z "$frozen" ] || docker unpause $frozen >/dev/null 2>&1 || true' EXIT
      [ -z "$frozen" ] || docker pause $frozen >/dev/null
      in_volume ro python3 -I -c "$volume_secrets" save "$secret_files"
      [ -z "$(writers)" ] || refuse unhealthy "The Genie ran during the backup, so it is not kept."
  register: genie_chat_saved
  tags: [backup]
