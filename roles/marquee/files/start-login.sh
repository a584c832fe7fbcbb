#!/bin/sh
# Start the container of an OAuth login, and route it. It knows only the hash of its password.
: "${name:?}" "${root_domain:?}" "${image:?}" "${runtime_image:?}" "${recipe:?}"

changing
docker image inspect "$image" >/dev/null 2>&1 || image=$runtime_image
drop_ended_login_routes
# The labels by which projects are found are set here, or the image could name a neighbour's.
docker run --detach --rm --pull never --name "genie-$name" --network genie-1-logins \
  --user 1000:1000 --cap-drop ALL --security-opt no-new-privileges --memory 1g --pids-limit 512 \
  --label "genie-fleet.chat=$name" --label com.docker.compose.project= \
  "$image" genie login "$recipe" >/dev/null
write_route "genie-$name" "$name.$root_domain" "genie-$name" "$(runtime_port "$image")" without-previews
