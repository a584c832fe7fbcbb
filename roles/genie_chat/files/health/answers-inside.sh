#!/bin/sh
# Print `yes` if the Genie answers inside its own container.
: "${container:?}"

port=$(runtime_port "$container")
docker exec "$container" curl --fail --silent --output /dev/null --noproxy '*' --max-time 5 \
  "http://127.0.0.1:${port:-3000}/api/health" && echo yes
