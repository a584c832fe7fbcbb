---
# A recreated Traefik has lost every attachment.
- name: Connect Traefik to the networks that it lacks
  ansible.builtin.shell: |
    {% raw %}
    set -eu
    attached=$(docker inspect genie-traefik --format '{{range $name, $_ := .NetworkSettings.Networks}} {{$name}} {{end}}')
    for network in $(docker network ls --filter label=genie-fleet.chat --format '{{.Name}}'); do
      case "$attached" in
      *" $network "*) ;;
      # A deploy or a stop may get there first.
      *) ! docker network connect "$network" genie-traefik || echo "$network" ;;
      esac
    done
    {% endraw %}
  register: marquee_attached
  changed_when: marquee_attached.stdout != ''
