---
- name: Read the Genie file
  ansible.builtin.import_tasks: copy-gate.yml

- name: Freeze the Genie and save its data volume
  genie_copy:
    action: save
    file: "{{ genie_chat_file }}"
    store: "{{ genie_chat_backups_file }}"
    marquee: "{{ genie_chat_job.marquee | default(inventory_hostname) }}"
    script: |
      {{ genie_chat_in_volume }}
      has_data || refuse bad-input "The Agent has no data on this Marquee."
      [ ! -e "$marker" ] || refuse incomplete "The data on this Marquee is an unfinished restore."
      writers() { docker ps --quiet --filter "volume=$data" --filter status=running; }
      end_helper
      frozen=$(writers)
      trap 'end_helper; [ -z "$frozen" ] || docker unpause $frozen >/dev/null 2>&1 || true' EXIT
      [ -z "$frozen" ] || docker pause $frozen >/dev/null
      # In a fixed order and with no access times, so that what is unchanged is stored once.
      mount=ro in_volume tar --create --format=gnu --sort=name --sparse --numeric-owner \
        --anchored --no-wildcards --warning=no-file-ignored "$@" .
      [ -z "$(writers)" ] || refuse unhealthy "The Genie ran during the backup, so it is not kept."
  register: genie_chat_saved
  tags: [backup]
