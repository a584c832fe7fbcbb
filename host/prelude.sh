# What every script that host/guard.py runs can use.

# It names the cause of a script's failure.
refuse() { printf '\ngenie-fleet-refusal %s %s' "$1" "$2" >&2; exit 1; }
# The folder that this run staged or, if it staged none, the newest.
staged() {
  [ ! -d "$folder/deploys/$run" ] || { echo "$run"; return; }
  basename "$(dirname "$(ls -t "$folder"/deploys/*/compose.yml | head -n 1)")"
}
# Before `compose down`, or the network outlives it, or a stopped Traefik cannot start again.
detach() {
  drop_route "$project"
  docker stop "$container" >/dev/null 2>&1 || true  # first, so that open requests end and not hang
  docker network disconnect --force "$network" genie-traefik 2>/dev/null || true
  rm -rf "$state/sockets/$chat"
}
# After it, in case a repair attached Traefik again meanwhile.
drop_network() {
  [ -n "$(docker network ls -q --filter "name=^$network$" --filter label=genie-fleet.chat)" ] ||
    return 0
  docker network disconnect --force "$network" genie-traefik 2>/dev/null || true
  docker network rm "$network" 2>/dev/null || true
}
