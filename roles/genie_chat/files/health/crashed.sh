#!/bin/sh
# Print `yes` if the container is gone, has exited or has been restarted.
: "${container:?}"

docker inspect "$container" --format '{{if or .RestartCount (not .State.Running)}}yes{{end}}' ||
  echo yes
