---
- name: Connect Traefik to the chat's network, and write its route
  genie_shell:
    mode: touch
    script: |
      {% raw %}
      networks=$(docker inspect genie-traefik --format \
        '{{if .State.Running}}up {{range $name, $_ := .NetworkSettings.Networks}}{{$name}} {{end}}{{end}}') || true
      case "$networks" in
      *" $network "*) ;;
      up*) docker network connect "$network" genie-traefik && echo changed ;;
      *) refuse traefik-down "Traefik is not running on the Marquee." ;;
      esac
      write_route "$project" "$host_name" "$container"
      {% endraw %}
  register: genie_chat_join
  changed_when: genie_chat_join.stdout | default('') != ''
