# shellcheck shell=sh
# The Agent's data volume: which one it is, and a helper container that works inside it.
# fleet/genies/volumes.py explains identities and marks.
: "${state:?}" "${installation:?}" "${agent:?}" "${volumes:?}" "${image:?}" "${run:?}"
: "${expected_volume?}" "${unlabelled_volume?}" "${start_empty:?}"
: "${missing_text:?}" "${replaced_text:?}"

data=${volumes%% *}
helper=genie-copy-$agent
marker=$state/incomplete/$agent
volume_record=$state/volumes/$agent

has_data() { [ -n "${volume_mark?}" ]; }

# Set $volume to the identity of the volume that is there, and $known_mark to the last one's mark.
identify_volume() {
  known_mark='' known='' volume=$volume_mark
  [ ! -e "$volume_record" ] || read -r known_mark known <"$volume_record" || true
  case "$volume_mark" in first | by-hand) ;; *) return 0 ;; esac
  volume=${known:-$unlabelled_volume}
  [ "${known_mark:-$volume_mark}" = "$volume_mark" ] || volume=unlabelled-$run
}

# Refuse a volume that is gone or replaced.
# Both the panel and the host remember which one the Agent had, and either may have forgotten.
check_volume() {
  identify_volume
  [ "$start_empty" = false ] || return 0
  if [ "${expected_volume:-$volume} ${known_mark:-$volume_mark}" != "$volume $volume_mark" ]; then
    has_data || refuse data-missing "$missing_text"
    refuse data-missing "$replaced_text"
  fi
}

create_data_volume() {
  docker volume create --label "genie-fleet.installation=$installation" \
    --label "genie-fleet.agent=$agent" --label "genie-fleet.volume=$run" "$@" "$data" >/dev/null
  volume=$run volume_mark=$run
}

remember_volume() {
  [ "$(cat "$volume_record" 2>/dev/null)" != "$volume_mark $volume" ] || return 0
  changing
  mkdir -p "$state/volumes"
  echo "$volume_mark $volume" >"$volume_record.draft"
  sync "$volume_record.draft" && mv "$volume_record.draft" "$volume_record"
}

end_helper() { docker rm --force "$helper" >/dev/null 2>&1 || true; }

# Any runtime image will do, and the host may lack the one that the Agent names.
helper_image() {
  docker images --quiet --filter 'reference=genie-runtime:*-latest' | grep -m 1 . ||
    docker image inspect --format '{{.Id}}' "$image" 2>/dev/null || true
}

# in_volume ro|rw PROGRAM ARGUMENTS runs as root, since only root can read and own every file.
in_volume() {
  mount=$1 program=$2 runtime=$(helper_image)
  shift 2
  end_helper
  docker run --rm --interactive --name "$helper" --pull never --network none --log-driver none \
    --label "genie-fleet.installation=$installation" --user 0 --security-opt no-new-privileges \
    --cap-drop ALL --cap-add CHOWN --cap-add DAC_OVERRIDE --cap-add FOWNER --cap-add FSETID \
    --volume "$data:/data:$mount,nocopy" --workdir /data --entrypoint "$program" "${runtime:-$image}" "$@"
}

# The marker names the volume that it was made for, so it can never condemn a later one.
is_incomplete() {
  made_by=$(docker volume inspect --format '{{index .Labels "genie-fleet.restore"}}' "$data")
  [ -n "$made_by" ] && [ "$(cut -d ' ' -f 1 "$marker" 2>/dev/null)" = "$made_by" ]
}

check_no_data() {
  ! has_data || is_incomplete ||
    refuse has-data "The Agent has data on this Marquee, and that is never overwritten. Purge it there first, or choose another Marquee."
}
