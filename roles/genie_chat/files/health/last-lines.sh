#!/bin/sh
# Print the end of the container's log.
: "${container:?}"

docker logs --tail 20 "$container" 2>&1
