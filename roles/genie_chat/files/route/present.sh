#!/bin/sh
# Connect Traefik to the Genie's network, and write its route.
: "${project:?}" "${network:?}" "${container:?}" "${host_name:?}"

networks=$(traefik_networks) || refuse traefik-down "Traefik is not running on the Marquee."
connecting=''
case "$networks" in
*" $network "*) ;;
*)
  changing
  docker network connect "$network" genie-traefik &
  connecting=$!
  ;;
esac
port=$(runtime_port "$container")
[ -z "$connecting" ] || wait "$connecting"
write_route "$project" "$host_name" "$container" "$port"
