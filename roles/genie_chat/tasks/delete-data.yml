---
# Every command that can delete a volume is in this file. Only purge.yml and reap.yml import it.
- name: Delete the project, its volumes and its files
  genie_shell:
    mode: enter
    may_be_foreign: "{{ genie_chat_job | length > 0 }}"
    arguments:
      - "{{ genie_chat_job.orphan | default(false) | lower }}"
      - "{{ genie_chat_job.keep_volumes | default(false) | lower }}"
      - "{{ genie_chat_job.surveyed_mark | default('') }}"
    script: |
      orphan=$1 keep_volumes=$2 surveyed_mark=$3
      if [ "$orphan" = true ]; then
        # Checked again now, under the lock: the listing that found the orphan is seconds old.
        grep -qs "\"chat\": \"$chat\"" "$folder/owner.json" && [ "$owned" = yes ] || exit 0
        if grep -ls "\"agent\": \"$agent\"" "$state"/projects/*/owner.json | grep -qvF "$folder/"; then
          keep_volumes=true
        fi
        [ "$volume_mark" = "$surveyed_mark" ] || keep_volumes=true # a restore has made a new one
      elif has_data && [ -n "$expected_volume" ]; then
        # The purge was confirmed for one volume, and not for whichever has its name by now.
        identify_volume
        [ "$volume" = "$expected_volume" ] || refuse data-missing "$replaced_text"
      fi
      if [ "$owned" = yes ]; then
        detach
        docker compose -p "$project" down --remove-orphans -v
        drop_network
      fi
      if [ "$keep_volumes" = false ]; then
        for volume in $volumes; do docker volume rm -f "$volume"; done
        rm -f "$marker" "$volume_record"
      fi
      [ "$owned" = no ] || rm -rf "$folder"
  tags: [delete-data]
