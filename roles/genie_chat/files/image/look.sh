#!/bin/sh
# Report whether the host has the Genie's image. A runtime image is never pulled, so its lack is refused.
: "${image:?}"

if docker image inspect "$image" >/dev/null 2>&1; then
  echo '{"has_image": true}'
else
  require_own_image
  echo '{"has_image": false}'
fi
