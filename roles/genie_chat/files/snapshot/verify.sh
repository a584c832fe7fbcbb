#!/bin/sh
# Compare the data volume with the archive on standard input.
: "${volume_unpack:?}"

has_data || refuse bad-input "The volume was deleted during the restore."
trap end_helper EXIT
in_volume ro python3 -I -X utf8 -c "$volume_unpack" compare
