#!/bin/sh
# Give every deployed project its route, from the Compose file that its deploy staged.
# A container's labels will not do: its image can add to them.

for folder in "$HOME"/.genie-fleet/projects/*; do
  project=${folder##*/}
  compose=$folder/deploys/$(cat "$folder/live" 2>/dev/null || true)/compose.yml
  if [ ! -f "$compose" ] && [ -f "$folder/asleep" ]; then
    read -r host_name link <"$folder/asleep"
    write_sleepers_route "$project" "$host_name" "$link"
    continue
  elif [ ! -f "$compose" ]; then
    [ -e "$folder/live" ] || drop_route "$project"
    continue
  fi
  container=$(sed -n 's/^ *container_name: //p' "$compose")
  # A Compose file of format 1 has the name in a label for Traefik.
  # shellcheck disable=SC2016 # the backticks are Traefik's
  host_name=$(sed -n 's/^ *genie-fleet\.host-name: //p; s/^ *traefik.*Host(`\(.*\)`)$/\1/p' "$compose")
  write_route "$project" "$host_name" "$container" "$(runtime_port "$container")"
done
drop_ended_login_routes
