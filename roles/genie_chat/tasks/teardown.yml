---
- name: Take the project down and keep its volumes
  genie_shell:
    mode: enter
    # A panel's chat that never got its name has nothing here. A hand run is told that it erred.
    may_be_foreign: "{{ genie_chat_job | length > 0 }}"
    script: |
      [ "$owned" = yes ] || exit 0
      detach
      docker compose -p "$project" down --remove-orphans
      drop_network
      # Every deploy stages afresh, so a stopped Genie needs no secret on the host.
      [ ! -d "$folder" ] || find "$folder" -mindepth 1 -maxdepth 1 ! -name owner.json -exec rm -rf {} +
  tags: [teardown]
