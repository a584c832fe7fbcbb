#!/bin/sh
# Remove the container, the network, the route and the staged files. The volumes stay.
: "${folder:?}" "${project:?}" "${owned:?}" "${has_parts:?}" "${check_mode:?}" "${asleep_link?}"
: "${host_name?}"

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
if [ -n "$asleep_link" ] && [ -d "$folder" ]; then
  echo "$host_name $asleep_link" >"$folder/asleep" # for a setup, which writes every route again
  write_sleepers_route "$project" "$host_name" "$asleep_link"
fi
