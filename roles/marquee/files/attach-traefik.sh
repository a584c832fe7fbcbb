#!/bin/sh
# Connect Traefik to every Genie's network. One that was recreated has lost them all.
: "${check_mode:?}"

# In check mode Traefik may not be there yet.
attached=$(traefik_networks) || [ "$check_mode" = true ]
for network in $(docker network ls --filter label=genie-fleet.chat --format '{{.Name}}'); do
  case "$attached" in *" $network "*) continue ;; esac
  changing
  docker network connect "$network" genie-traefik || true # a deploy or a stop may get there first
done
