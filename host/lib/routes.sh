# shellcheck shell=sh
# A Genie's route is one file for Traefik's file provider. Nothing else routes anything.
# Functions that set variables run in a subshell, so that they leave the caller's alone.
edge=$HOME/.genie-fleet/edge

route_file() { echo "$edge/dynamic/route-$1.yml"; }

# Print the port of a container's or an image's server. One from before GENIE_PORT has none.
runtime_port() {
  docker inspect --format '{{range .Config.Env}}{{println .}}{{end}}' "$1" 2>/dev/null |
    sed -n 's/^GENIE_PORT=\([0-9]\{1,5\}\)$/\1/p' | tail -n 1
}

# write_route NAME HOST_NAME CONTAINER PORT [without-previews]. With no PORT it is 3000.
write_route() (
  has_previews=$4
  [ -z "${5:-}" ] || has_previews=''
  publish_route "$1" "$2" "$3.:${4:-3000}" "$has_previews" ''
)

# write_sleepers_route NAME HOST_NAME LINK. The gateway shows a page there that leads to LINK.
write_sleepers_route() {
  publish_route "$1" "$2" genie-gateway.:39000 true "$3"
}

# publish_route NAME HOST_NAME SERVER HAS_PREVIEWS LINK
# SERVER's name ends in a dot, so that no search domain can answer for a container that is gone.
publish_route() (
  slot=${2%%.*} domain=${2#*.} has_previews=$4
  rule="Host(\`$2\`)" tls='{}' middlewares='' used=''
  if grep -qs tlsChallenge "$edge/traefik.yml"; then
    tls='{certResolver: acme}'
    if [ -n "$has_previews" ]; then
      # No wildcard can be ordered in this mode, so one name serves for every port.
      rule="$rule || Host(\`$slot-preview.$domain\`)" used=$1
      middlewares="
  middlewares: {$1: {headers: {customRequestHeaders: {X-Genie-One-Preview: 'true'}}}}"
    fi
  elif [ -n "$has_previews" ]; then
    rule="$rule || HostRegexp(\`^$slot-[0-9]+[.]$(echo "$domain" | sed 's/[.]/[.]/g')\$\`)"
  fi
  if [ -n "$5" ]; then
    used="$1, $1-path" middlewares="
  middlewares:
    $1: {headers: {customRequestHeaders: {X-Genie-Asleep: '$5'}}}
    $1-path: {replacePath: {path: /asleep}}"
  fi
  route="http:
  routers: {$1: {rule: '$rule', service: $1, tls: $tls${used:+, middlewares: [$used]}}}
  services: {$1: {loadBalancer: {servers: [{url: 'http://$3'}]}}}$middlewares"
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
