# shellcheck shell=sh
# A Genie's route is one file for Traefik's file provider. Nothing else routes anything.
# Functions that set variables run in a subshell, so that they leave the caller's alone.
edge=$HOME/.genie-fleet/edge

route_file() { echo "$edge/dynamic/route-$1.yml"; }

# write_route NAME HOST_NAME CONTAINER
write_route() (
  tls='{}'
  ! grep -qs tlsChallenge "$edge/traefik.yml" || tls='{certResolver: acme}'
  # With the dot, no search domain can answer in place of a container that is gone.
  route="http:
  routers: {$1: {rule: 'Host(\`$2\`)', service: $1, tls: $tls}}
  services: {$1: {loadBalancer: {servers: [{url: 'http://$3.:3000'}]}}}"
  [ "$(cat "$(route_file "$1")" 2>/dev/null)" != "$route" ] || return 0
  changing
  # Outside the watched folder, so that Traefik never reads half of it.
  printf '%s\n' "$route" >"$edge/route.$$.draft"
  mv "$edge/route.$$.draft" "$(route_file "$1")"
)

# drop_route NAME
drop_route() (
  [ -e "$(route_file "$1")" ] || return 0
  changing
  rm -f "$(route_file "$1")"
)

# A login's container ends by itself, and leaves its route behind.
drop_ended_login_routes() (
  for file in "$edge"/dynamic/route-genie-login-*.yml; do
    [ -e "$file" ] || continue
    login=$(basename "${file##*/route-}" .yml)
    [ -n "$(docker ps --quiet --filter "name=^$login$")" ] || drop_route "$login"
  done
)

# Print the networks that Traefik is on, each between spaces. Fail if it is not running.
traefik_networks() {
  docker inspect genie-traefik --format \
    '{{if .State.Running}} {{range $name, $_ := .NetworkSettings.Networks}}{{$name}} {{end}}{{end}}' |
    grep ' '
}
