#!/bin/sh
# Run the gateway, and report whether there is one. A new one starts before the old one is told to
# end, and that one first finishes its open calls.
: "${check_mode:?}" "${update:?}"

folder=$HOME/.genie-fleet/gateway
sockets=$HOME/.genie-fleet/sockets
name=genie-gateway

answers() {
  docker exec "$1" curl --fail --silent --noproxy '*' --max-time 5 \
    http://127.0.0.1:39000/api/health >/dev/null 2>&1
}

# Its status, its number of networks and its version.
state_of() {
  docker container inspect "$1" 2>/dev/null --format \
    '{{.State.Status}} {{len .NetworkSettings.Networks}} {{index .Config.Labels "genie-fleet.version"}}' || true
}

# All that it reads only as it starts. The marks change when a folder was deleted.
version_with() {
  echo "$1-$(cat "$folder/config.json" "$folder/ca.pem" "$folder/.mark" "$sockets/.mark" 2>/dev/null | cksum | tr ' ' -)"
}

# It never runs from an Agent's own image, since it holds every Genie's keys.
newest_image() {
  docker images --quiet --no-trunc --filter label=genie-fleet.gateway=1 \
    --filter 'reference=genie-runtime:*-latest' | head -n 1
}

start_next() {
  docker rm --force "$name-next" >/dev/null 2>&1 || true
  docker run --detach --name "$name-next" --pull never --restart always --network genie-0-edge \
    --label "genie-fleet.version=$(version_with "$1")" --user "$(id -u):$(id -g)" \
    --cap-drop ALL --security-opt no-new-privileges --read-only --tmpfs /tmp \
    --memory 1g --pids-limit 512 --log-driver json-file --log-opt max-size=10m --log-opt max-file=3 \
    --mount "type=bind,source=$folder,target=/gateway" \
    --mount "type=bind,source=$sockets,target=/sockets" "$1" genie gateway >/dev/null || return 1
  for _ in $(seq 300); do
    ! answers "$name-next" || return 0
    [ "$(docker inspect --format '{{.RestartCount}}' "$name-next")" = 0 ] || break
    sleep 0.3
  done
  docker logs --tail 5 "$name-next" >&2 || true
  docker rm --force "$name-next" >/dev/null
  return 1
}

retire() {
  if answers "$name"; then
    docker update --restart no "$name" >/dev/null
    docker kill --signal TERM "$name" >/dev/null
    docker rename "$name" "$name-ending-$(date +%s)-$$"
  else
    docker rm --force "$name" >/dev/null 2>&1 || true
  fi
}

run_from() {
  [ "$(state_of "$name")" != "running 1 $(version_with "$1")" ] || ! answers "$name" || return 0
  changing
  start_next "$1" || return 1
  retire
  docker rename "$name-next" "$name" || exit
  echo "$1" >"$folder/image"
}

hold_edge
known=$(cat "$folder/image" 2>/dev/null || true)
wanted=$known
if [ "$update" = true ] || [ -z "$known" ]; then
  wanted=$(newest_image)
  wanted=${wanted:-$known}
fi
if [ -z "$wanted" ]; then
  echo '{"has_gateway": false}'
  exit 0
fi
if [ ! -s "$folder/config.json" ] && [ "$check_mode" = false ]; then
  echo "The gateway's files are gone. Set the Marquee up again" >&2
  exit 1
fi

case "$(state_of "$name")" in paused*)
  changing
  docker unpause "$name" >/dev/null
  ;;
esac
# If a new image is broken, the Genies keep the gateway of the old one.
run_from "$wanted" || { [ "${known:-$wanted}" != "$wanted" ] && run_from "$known"; } || exit 1
echo '{"has_gateway": true}'
