# shellcheck shell=sh
# One Genie's Compose project.
: "${state:?}" "${folder:?}" "${project:?}" "${container:?}" "${network:?}" "${chat:?}" "${run:?}"
: "${agent:?}" "${image:?}" "${packaged_image:?}" "${packages?}"

run_image=${packages:+$packaged_image}
run_image=${run_image:-$image}
# shellcheck disable=SC2034 # for started.sh
grant_folder=$state/gateway/chats/$chat
trial=genie-setup-$agent # the container in which a changed setup script is tried

# Print the deploy that this run staged or, if it staged none, the newest.
staged() {
  if [ -d "$folder/deploys/$run" ]; then
    echo "$run"
  else
    # shellcheck disable=SC2012 # the names are hexadecimal
    basename "$(dirname "$(ls -t "$folder"/deploys/*/compose.yml | head -n 1)")"
  fi
}

is_claimed_by_this_chat() { grep -qs "\"chat\": \"$chat\"" "$folder/owner.json"; }

# Refuse to pull a runtime image. Those come with the Marquee's setup.
require_own_image() {
  [ "${has_own_image:?}" = true ] ||
    refuse no-image "The Marquee lacks the image ${image:?}. Get it on the Marquee's page, or with: geniectl marquee images"
}

# has_packages BASE_ID: whether the Agent's image with packages is of that base and today's list.
has_packages() {
  [ -z "$packages" ] || [ "$(docker image inspect "$packaged_image" 2>/dev/null \
    --format '{{index .Config.Labels "genie-fleet.packages"}}')" = "$1 $packages" ]
}

# A trial outlives the run that began it, if a newer one has ended that.
end_trial() {
  [ ! -e "$folder/trial" ] || docker rm --force "$trial" >/dev/null 2>&1 || true
  rm -f "$folder/trial"
}

# Take the Genie off Traefik and the gateway. Call it before `compose down`, or the network outlives that.
detach() {
  drop_route "$project"
  rm -rf "$state/gateway/chats/$chat" # before anything that could hang
  end_trial
  docker stop "$container" >/dev/null 2>&1 || true # first, so that open requests end and not hang
  docker network disconnect --force "$network" genie-traefik 2>/dev/null || true
  rm -rf "$state/sockets/$chat"
}

# Remove the network. Call it after `compose down`, in case a repair attached Traefik again.
drop_network() {
  [ -n "$(docker network ls -q --filter "name=^$network$" --filter label=genie-fleet.chat)" ] ||
    return 0
  docker network disconnect --force "$network" genie-traefik 2>/dev/null || true
  docker network rm "$network" >/dev/null 2>&1 || true
}

# Remove a deploy of an earlier chat of the same Agent, and keep the volumes.
retire() {
  changing
  detach
  docker ps --all --quiet --filter "label=genie-fleet.chat=$chat" | xargs -r docker rm --force
  drop_network
  rm -rf "$folder"
}
