#!/bin/sh
# Mark the data volume incomplete, and fill it from the archive on standard input.
: "${state:?}" "${marker:?}" "${run:?}" "${copy:?}" "${needed_mb:?}" "${volume_unpack:?}"

check_no_data
trap end_helper EXIT
has_data || made_by=$run # otherwise check_no_data has read it from the volume
mkdir -p "$state/incomplete"
echo "$made_by $copy" >"$marker.draft"
sync "$marker.draft"
mv "$marker.draft" "$marker"
sync "$state/incomplete"
has_data || create_data_volume --label "genie-fleet.restore=$run"

free_mb=$(in_volume rw sh -c 'find . -mindepth 1 -delete; df -Pm . | tail -n 1' </dev/null |
  awk '{ print $4 }')
[ "${free_mb:-0}" -ge "$needed_mb" ] ||
  refuse low-disk "The Marquee's disk is too full: the restore needs $needed_mb MB free."
# shellcheck disable=SC2016 # the helper's shell expands it
in_volume rw sh -c 'python3 -I -X utf8 -c "$0" unpack && sync -f .' "$volume_unpack"
