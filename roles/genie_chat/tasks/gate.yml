---
- name: Check the Agent and the Marquee
  genie_gate:
    purpose: deploy
    start_empty: "{{ genie_chat_start_empty | bool }}"
    confirm: "{{ genie_chat_confirm }}"
    file: "{{ genie_chat_file }}"
    job: "{{ genie_chat_job }}"
    marquee: "{{ genie_chat_marquee }}"

- name: Claim the project and size up the host
  genie_shell:
    mode: claim
    report: true
    arguments:
      - "{{ ansible_facts.genie_attempt.min_free_disk_mb }}"
      - "{{ ansible_facts.genie_attempt.staged_mb }}"
    script: |
      {% raw %}
      [ -f "$state/edge/subnets" ] ||
        refuse not-set-up "This Marquee has no Traefik yet. Set it up first."
      [ ! -e "$state/incomplete/$agent" ] ||
        refuse incomplete "Its data here is an unfinished restore. Restore it again, or purge it."
      check_volume
      needed_mb=$(($1 + $2)) staged_mb=$2
      docker image inspect "$image" >/dev/null 2>&1 &
      set -- $engine
      # Docker Desktop keeps its disk in a VM, where df cannot see it.
      if [ -d "$4" ]; then
        free_mb=$(df -Pk "$4" | awk 'NR == 2 { print int($4 / 1024) }')
        [ "$free_mb" -ge "$needed_mb" ] ||
          refuse low-disk "The Marquee's disk is nearly full: $4 needs $needed_mb MB free."
      fi
      free_mb=$(df -Pk "$state/projects" 2>/dev/null | awk 'NR == 2 { print int($4 / 1024) }')
      [ "${free_mb:-$staged_mb}" -ge "$staged_mb" ] ||
        refuse low-disk "The Marquee's disk is nearly full: $state needs $staged_mb MB free."
      wait $! && has_image=true || has_image=false
      printf '{"host": {"cpus": %d, "subnet_range": "%s", "socket_group": %d},' \
        "$1" "$(cat "$state/edge/subnets")" "$(ls -nL /var/run/docker.sock | awk '{ print $4 }')"
      printf '"has_image": %s, "index": "%s"}' "$has_image" "$3"
      {% endraw %}
  register: genie_chat_claim
