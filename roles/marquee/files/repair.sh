#!/bin/sh
# Unpause these containers and Traefik, and bring Traefik up.
: "${paused?}" "${recreate:?}" "${check_mode:?}"

running() { docker ps --quiet --no-trunc --filter label=com.docker.compose.project=fleet-edge; }

hold_edge
for container in $paused genie-traefik; do
  [ "$(docker inspect --format '{{.State.Paused}}' "$container" 2>/dev/null)" = true ] || continue
  changing
  docker unpause "$container" >/dev/null || true
done

if [ "$recreate" = true ]; then
  changing
  edge_up --force-recreate
elif [ "$check_mode" = true ]; then
  traefik_networks >/dev/null || changing
else
  before=$(running)
  edge_up || edge_up --force-recreate # a Traefik that remembers a network which is gone cannot start
  [ "$(running)" = "$before" ] || changing
fi
