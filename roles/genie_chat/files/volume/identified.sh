#!/bin/sh
# Report which data volume the Agent has here. Refuse one that is missing, replaced or unfinished.
: "${marker:?}" "${volume_mark?}"

[ ! -e "$marker" ] || refuse incomplete "The data on this Marquee is an unfinished restore."
check_volume
has_data || refuse bad-input "The Agent has no data on this Marquee."
printf '{"volume": "%s", "volume_mark": "%s"}' "${volume:?}" "$volume_mark"
