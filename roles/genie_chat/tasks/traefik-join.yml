---
- name: Connect Traefik to the chat's network
  genie_shell:
    mode: touch
    script: |
      {% raw %}
      networks=$(docker inspect genie-traefik --format \
        '{{if .State.Running}}up {{range $name, $_ := .NetworkSettings.Networks}}{{$name}} {{end}}{{end}}') || true
      case "$networks" in
      *" $network "*) ;;
      up*) docker network connect "$network" genie-traefik && echo connected ;;
      *) refuse traefik-down "Traefik is not running on the Marquee." ;;
      esac
      {% endraw %}
  register: genie_chat_join
  changed_when: genie_chat_join.stdout | default('') == 'connected'
