#!/bin/sh
# Refuse a host on which a restore could not work, or would overwrite data.
: "${state:?}"

[ -f "$state/edge/subnets" ] || refuse not-set-up "This Marquee is not set up yet."
check_no_data
[ -n "$(helper_image)" ] ||
  refuse no-image "The Marquee has no runtime image to restore with. Get one with: geniectl marquee images"
