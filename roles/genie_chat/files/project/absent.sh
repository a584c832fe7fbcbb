#!/bin/sh
# DELETE the project, its files and the Agent's volumes.
# Every command of the product that can delete a volume is in this file.
: "${state:?}" "${folder:?}" "${project:?}" "${chat:?}" "${agent:?}" "${volumes:?}"
: "${owned:?}" "${has_parts:?}" "${found_volumes?}" "${volume_mark?}"
: "${marker:?}" "${volume_record:?}" "${expected_volume?}" "${replaced_text:?}"
: "${orphan:?}" "${keep_volumes:?}" "${surveyed_mark?}" "${check_mode:?}" "${packaged_image:?}"

agent_has_another_project() {
  grep -ls "\"agent\": \"$agent\"" "$state"/projects/*/owner.json | grep -qvF "$folder/"
}

if [ "$orphan" = true ]; then
  # The survey that found the orphan is seconds old, so all is checked again under the lock.
  [ "$owned" = true ] || exit 0
  is_claimed_by_this_chat || exit 0
  ! agent_has_another_project || keep_volumes=true
  [ "$volume_mark" = "$surveyed_mark" ] || keep_volumes=true # a restore has made a new one
elif has_data && [ -n "$expected_volume" ]; then
  # The purge was confirmed for one volume, and not for whichever has its name by now.
  identify_volume
  [ "${volume:?}" = "$expected_volume" ] || refuse data-missing "$replaced_text"
fi

if [ "$owned" = true ] && { [ "$has_parts" = true ] || [ -d "$folder" ]; }; then
  changing
fi
if [ "$keep_volumes" = false ] && { [ -n "$found_volumes" ] || [ -e "$volume_record" ]; }; then
  changing
fi
[ "$check_mode" = false ] || exit 0

if [ "$owned" = true ]; then
  detach
  docker compose -p "$project" down --remove-orphans -v >&2
  drop_network
fi
if [ "$keep_volumes" = false ]; then
  for name in $volumes; do
    docker volume rm -f "$name" >/dev/null
  done
  rm -f "$marker" "$volume_record"
  docker image rm "$packaged_image" >/dev/null 2>&1 || true
fi
[ "$owned" = false ] || rm -rf "$folder"
