#!/bin/sh
# Mark the volume that this restore has filled as complete, and report its identity.
: "${state:?}" "${marker:?}" "${copy:?}" "${volume_mark?}"

[ ! -e "$marker" ] || [ "$(cut -d ' ' -f 2 "$marker")" = "$copy" ] ||
  refuse superseded "A newer restore has taken this volume over."
has_data || refuse data-missing "The volume was deleted during the restore."
[ ! -e "$marker" ] || changing

volume=$volume_mark
case "$volume" in first | by-hand) volume=unlabelled-$copy ;; esac
remember_volume # first, so that a volume is never complete and unknown
if [ -e "$marker" ]; then
  rm "$marker"
  sync "$state/incomplete"
fi
printf '{"volume": "%s"}' "$volume"
