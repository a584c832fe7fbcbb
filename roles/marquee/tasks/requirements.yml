---
- name: Look for Docker, Compose, rsync and Python
  ansible.builtin.raw: |
    missing=""
    for tool in docker rsync python3; do command -v $tool >/dev/null || missing="$missing $tool"; done
    docker compose version >/dev/null 2>&1 || missing="$missing docker-compose(v2)"
    [ -z "$missing" ] || { echo "The host lacks:$missing." >&2; exit 1; }
    docker version >/dev/null && echo "$HOME"
  vars:
    ansible_ssh_use_tty: false
  register: marquee_home
  changed_when: false
  check_mode: false

- name: Make the private state folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0700"
  loop:
    - "{{ marquee_edge_dir | dirname }}"
    - "{{ marquee_edge_dir }}/dynamic"
    - "{{ marquee_edge_dir | dirname }}/sockets"
