#!/bin/sh
# Remove the route and the container of a Genie that answers without a password.
: "${project:?}" "${container:?}"

changing
drop_route "$project"
docker rm --force "$container" >/dev/null
