#!/bin/sh
# Refuse a host that cannot take this deploy, and report what the later steps need to know of it.
# host/guard.py has taken the project's name by now.
: "${state:?}" "${marker:?}" "${image:?}" "${cpus?}" "${docker_root?}" "${driver?}" "${registry_index?}"
: "${min_free_disk_mb:?}" "${staged_mb:?}" "${packages?}" "${has_parts:?}" "${network:?}"

# require_room FOLDER MB
require_room() {
  free=$(free_mb "$1")
  [ "${free:-$2}" -ge "$2" ] || refuse low-disk "The Marquee's disk is nearly full: $1 needs $2 MB free."
}

[ -f "$state/edge/subnets" ] || refuse not-set-up "This Marquee has no Traefik yet. Set it up first."
[ ! -e "$marker" ] ||
  refuse incomplete "Its data here is an unfinished restore. Restore it again, or purge it."
check_volume

gateway=gateway
if [ ! -s "$state/gateway/image" ]; then
  [ -z "$(docker images --quiet --filter label=genie-fleet.gateway=1 --filter reference=genie-runtime)" ] ||
    refuse not-set-up "This Marquee's gateway is not set up. Set the Marquee up again."
  gateway=no-gateway
fi

# Its exit status is 1 with no image. Otherwise it adds 2 for no packages, and 4 for an old image.
(
  found=$(docker image inspect "$image" 2>/dev/null \
    --format '{{.Id}} {{json .Config}}') || exit 1
  lack=0
  has_packages "${found%% *}" || lack=2
  case "$found" in *'"genie-fleet.gateway":"1"'*) ;; *) lack=$((lack + 4)) ;; esac
  exit $lack
) &
docker_folders "$docker_root" "$driver" | while read -r each; do
  require_room "$each" $((min_free_disk_mb + staged_mb))
done
require_room "$state/projects" "$staged_mb"
lack=0 has_image=true has_packages=true
wait $! || lack=$?
[ "$lack" != 1 ] || has_image=false
[ $((lack % 4)) = 0 ] || [ -z "$packages" ] || has_packages=false
[ "$lack" -lt 4 ] || [ "$gateway" = no-gateway ] || gateway=old-image

# A network keeps its MTU until a stop. Compose would try to replace it, with Traefik still on it.
mtu=$([ "$has_parts" = true ] && docker network inspect "$network" 2>/dev/null \
  --format '{{or (index .Options "com.docker.network.driver.mtu") 1500}}') || mtu=$(smallest_mtu)

# shellcheck disable=SC2012 # stat differs between Linux and macOS
socket_group=$(ls -nL /var/run/docker.sock | awk '{ print $4 }')
printf '{"host": {"cpus": %d, "subnet_range": "%s", "socket_group": %d, "mtu": %d}, ' \
  "$cpus" "$(cat "$state/edge/subnets")" "$socket_group" "$mtu"
printf '"has_image": %s, "has_packages": %s, "has_parts": %s, "index": "%s", "gateway": "%s"}' \
  "$has_image" "$has_packages" "$has_parts" "$registry_index" "$gateway"
