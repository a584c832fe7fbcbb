---
- name: Route every Genie
  ansible.builtin.import_tasks: routes.yml

- name: Unpause containers and bring Traefik up
  marquee_script:
    name: repair.sh
    inputs:
      paused: "{{ marquee_paused | join(' ') }}"
      recreate: "{{ marquee_restart_traefik | bool }}"
  tags: [starts-traefik]

- name: Attach Traefik to every Genie's network
  ansible.builtin.import_tasks: attach.yml

- name: Bring the gateway up
  marquee_script:
    name: start-gateway.sh
    inputs:
      update: false
  tags: [starts-traefik]
