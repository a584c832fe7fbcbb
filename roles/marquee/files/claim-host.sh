#!/bin/sh
# Mark the host as this Marquee's, unless it is another of the same panel's Marquees.
: "${marquee:?}" "${others?}"

mark=$HOME/.genie-fleet/marquee
holder=$(cat "$mark" 2>/dev/null || true)
[ "$holder" != "$marquee" ] || exit 0
for other in $others; do
  [ "${other%%=*}" != "$holder" ] ||
    refuse bad-input "This host is the Marquee ${other#*=} already, and nothing was changed. Remove one of the two. If it is a clone of that machine, delete $mark on it."
done
changing
(umask 077 && mkdir -p "${mark%/*}")
echo "$marquee" >"$mark"
