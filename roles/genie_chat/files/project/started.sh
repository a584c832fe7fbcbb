#!/bin/sh
# Create the volumes, and run the container from the staged files. Report its image and its volume.
# The Genie's grant is on standard input, if a gateway serves it.
: "${state:?}" "${folder:?}" "${project:?}" "${container:?}" "${image:?}" "${volumes:?}"
: "${installation:?}" "${agent:?}" "${chat:?}" "${found_volumes?}" "${recreate:?}" "${run_image:?}"
: "${has_parts:?}" "${network:?}" "${grant_folder:?}"

grant=$(cat)

report() {
  docker image inspect "$image" --format \
    '{"image_id": {{json .Id}}, "digests": {{json .RepoDigests}}, "volume": "'"${volume:?}"'", "labels": {{json .Config.Labels}}}'
}

# The gateway notices the file by itself, so a new key needs no new container.
give_the_grant() {
  if [ -z "$grant" ]; then
    [ ! -e "$grant_folder" ] || { changing && rm -rf "$grant_folder"; }
  elif [ "$(cat "$grant_folder/deployed.json" 2>/dev/null)" != "$grant" ] || [ -e "$grant_folder/told.json" ]; then
    changing
    mkdir -p "$grant_folder"
    printf '%s' "$grant" >"$grant_folder/draft"
    mv "$grant_folder/draft" "$grant_folder/deployed.json"
    rm -f "$grant_folder/told.json" "$grant_folder/minted.json"
  fi
}

# A network cannot be opened or shut, and Compose cannot replace one that Traefik is on.
drop_a_network_of_another_kind() {
  [ "$has_parts" = true ] || return 0
  kind=$(docker network inspect --format '{{index .Labels "genie-fleet.network"}}' "$network" 2>/dev/null) || return 0
  ! grep -qx " *genie-fleet.network: $kind" "deploys/$staged/compose.yml" || return 0
  detach
  docker compose -p "$project" down --remove-orphans >/dev/null 2>&1
  drop_network
}

# Whether the container runs, from today's image and from the files that were staged last.
is_current() {
  image_id=$(docker image inspect --format '{{.Id}}' "$run_image" 2>/dev/null) || return 1
  found=$(docker inspect "$container" 2>/dev/null --format \
    '{{.State.Status}} {{.Image}} {{index .Config.Labels "com.docker.compose.project.working_dir"}}')
  case "$found" in
  "running $image_id "*"/deploys/$(staged)") return 0 ;;
  *) return 1 ;;
  esac
}

create_caches() {
  for cache in ${volumes#* }; do
    case " $found_volumes " in *" $cache "*) continue ;; esac
    docker volume create --label "genie-fleet.installation=$installation" \
      --label "genie-fleet.agent=$agent" "$cache" >/dev/null
  done
}

up() {
  set -- -f "deploys/$staged/compose.yml"
  overrides=deploys/$staged/compose.override.yml
  [ ! -e "$overrides" ] || set -- "$@" -f "$overrides"
  docker compose -p "$project" "$@" up -d --remove-orphans --force-recreate >compose.log 2>&1
}

# Print the container that holds our name. Compose may put a prefix before it while it recreates.
conflict() {
  sed -n "s|.*container name \"/\([0-9a-f_]*$container\)\" is already in use.*|\1|p" compose.log
}

# Docker cannot mount the caches if the agent has put a file or a loop of links in their way.
# shellcheck disable=SC2016 # for the shell in the container
set_aside_what_is_no_folder() {
  in_volume rw sh -c 'for path in home home/.npm home/.cache; do
      if [ -L $path ] || [ -e $path ] && [ ! -d $path ]; then mv $path $path.unusable-$0; fi
    done' "$staged" >/dev/null 2>&1 </dev/null || true
}

check_volume # again, since a pull can take long
if [ "$recreate" = false ] && is_current; then
  give_the_grant
  report
  exit 0
fi
changing

cd "$folder" || exit
staged=$(staged)
end_trial
drop_a_network_of_another_kind
install -d -m 755 "$state/sockets/$chat" # the Docker proxy and the gateway put their sockets there
give_the_grant
has_data || create_data_volume
remember_volume
create_caches
report &

status=0
up || status=$?
if [ "$status" != 0 ] && [ -n "$(conflict)" ]; then
  conflict | xargs docker rm --force >/dev/null 2>&1 || true
  status=0
  up || status=$?
  [ "$status" = 0 ] || [ -z "$(conflict)" ] ||
    refuse name-conflict "A stale container holds the name $container and outlived its cleanup."
fi
if [ "$status" != 0 ] && grep -Eq '/data/home|too many links' compose.log; then
  set_aside_what_is_no_folder
  status=0
  up || status=$?
fi
if [ "$status" != 0 ]; then
  cat compose.log >&2
  exit "$status"
fi

echo "$staged" >live
rm -f asleep
find deploys -mindepth 1 -maxdepth 1 ! -name "$staged" -exec rm -rf {} +
wait $!
