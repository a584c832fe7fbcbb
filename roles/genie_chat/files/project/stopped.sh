#!/bin/sh
# Remove the container, the network, the route and the staged files. The volumes stay.
: "${folder:?}" "${project:?}" "${owned:?}" "${has_parts:?}" "${check_mode:?}"

# Every deploy stages afresh, so a stopped Genie needs no secret on the host.
staged_files() {
  [ ! -d "$folder" ] || find "$folder" -mindepth 1 -maxdepth 1 ! -name owner.json "$@"
}

[ "$owned" = true ] || exit 0
if [ "$has_parts" = true ] || [ -n "$(staged_files)" ] || [ -e "$(route_file "$project")" ]; then
  changing
fi
[ "$check_mode" = false ] || exit 0

detach
docker compose -p "$project" down --remove-orphans >&2
drop_network
staged_files -exec rm -rf {} +
