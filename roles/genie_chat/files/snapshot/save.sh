#!/bin/sh
# Freeze the Genie, and write its data volume to standard output, without the credentials.
: "${data:?}" "${marker:?}" "${volume_mark?}" "${identified_mark:?}"
: "${volume_secrets:?}" "${secret_files:?}"

writers() { docker ps --quiet --filter "volume=$data" --filter status=running; }

thaw() {
  end_helper
  for writer in $frozen; do
    docker unpause "$writer" >/dev/null 2>&1 || true
  done
}

if [ "$volume_mark" != "$identified_mark" ] || [ -e "$marker" ]; then
  refuse unhealthy "The data volume changed as the backup began."
fi
end_helper
frozen=$(writers)
trap thaw EXIT
for writer in $frozen; do
  docker pause "$writer" >/dev/null
done
in_volume ro python3 -I -c "$volume_secrets" save "$secret_files"
[ -z "$(writers)" ] || refuse unhealthy "The Genie ran during the backup, so it is not kept."
