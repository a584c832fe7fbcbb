#!/bin/sh
# Start Traefik, or recreate it if its Compose file has changed.
: "${check_mode:?}"

[ "$check_mode" = false ] || exit 0
hold_edge
said=$(edge_up)
case $said in *Started*) changing ;; esac
