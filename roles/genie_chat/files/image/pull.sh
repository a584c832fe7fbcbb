#!/bin/sh
# Pull the Genie's own image, with the registry logins that its deploy staged.
: "${folder:?}" "${image:?}"

require_own_image
changing
# The private config knows no contexts, so the engine is looked up first.
engine=$(docker context inspect --format '{{.Endpoints.docker.Host}}')
docker --config "$folder/deploys/$(staged)/docker" --host "$engine" pull --quiet "$image" >/dev/null
