---
- name: Route every Genie
  ansible.builtin.import_tasks: routes.yml

- name: Unpause containers and bring Traefik up
  ansible.builtin.shell: |
    set -eu
    for container in {{ marquee_paused | map('quote') | join(' ') }} genie-traefik; do
      docker unpause "$container" 2>/dev/null || true
    done
    compose="docker compose -f $HOME/.genie-fleet/edge/compose.yml"
    # A Traefik that remembers a network which no longer exists cannot start.
    $compose up -d {{ '--force-recreate' if marquee_restart_traefik else '' }} ||
      $compose up -d --force-recreate
  register: marquee_repair
  changed_when: marquee_repair.stdout != '' or 'Started' in marquee_repair.stderr

- name: Attach Traefik to every Genie's network
  ansible.builtin.import_tasks: attach.yml
