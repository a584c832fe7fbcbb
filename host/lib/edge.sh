# shellcheck shell=sh
# Traefik's Compose project. `$edge` is from routes.sh.

# Keep a setup and Playguard's repair from replacing the same container at once.
hold_edge() {
  [ "${check_mode:?}" = false ] || return 0
  exec 9>"${edge:?}.lock"
  flock 9 2>/dev/null || true # macOS has none. There the loser is tried again.
}

# Run `docker compose up`, and print what it said.
edge_up() (
  up() { docker compose -f "${edge:?}/compose.yml" up -d "$@" 2>&1; }
  if said=$(up "$@") || { is_held "$said" && release_networks && said=$(up "$@"); }; then
    echo "$said"
  else
    echo "$said" >&2
    exit 1
  fi
)

# Compose replaces a network whose MTU or subnet has changed, but not while others are on it.
is_held() { echo "$1" | grep -q 'active endpoints'; }

# Compose has left Traefik stopped and half detached. The gateway is started anew, and a login ends.
release_networks() (
  docker rm --force genie-traefik >/dev/null
  for network in genie-0-edge genie-1-logins; do
    for container in $(docker ps --filter "network=$network" --format '{{.Names}}'); do
      docker network disconnect --force "$network" "$container"
    done
  done
)
