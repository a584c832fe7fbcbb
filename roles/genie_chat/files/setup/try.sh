#!/bin/sh
# Run a changed setup script beside the running Genie, so that a failure costs that one nothing.
# With no Genie running there is nothing to spare, and the new one runs the script as it starts.
: "${folder:?}" "${container:?}" "${trial:?}" "${run_image:?}" "${installation:?}"
: "${memory_mb:?}" "${processes:?}" "${cpu_limit:?}"

new=$folder/deploys/$(staged)/genie
! cmp -s "$new/setup" "$folder/deploys/$(cat "$folder/live" 2>/dev/null || true)/genie/setup" || exit 0
[ "$(docker inspect --format '{{.State.Status}}' "$container" 2>/dev/null)" = running ] || exit 0
[ -n "$(runtime_port "$run_image")" ] || exit 0 # an image from before setup scripts
changing

end_trial
touch "$folder/trial"
status=0
# The labels by which projects are found are set here, or the image could name a neighbour's.
# Its output is one stream, since Docker keeps no order between two and the verdict comes last.
docker run --rm --name "$trial" --pull never --log-driver none \
  --label "genie-fleet.installation=$installation" --label "genie-fleet.chat=$trial" \
  --label com.docker.compose.project= --env DOCKER_HOST=unix:///run/docker/docker.sock \
  --user 1000:1000 --cap-drop ALL --security-opt no-new-privileges \
  --memory "${memory_mb}m" --pids-limit "$processes" --cpus "$cpu_limit" --shm-size 1g \
  --network "container:$container" --volumes-from "$container" --volume "$new:/genie:ro" \
  "$run_image" sh -c 'exec genie setup --if-due 2>&1' >"$folder/trial" 2>&1 || status=$?
said=$(tail -n 1 "$folder/trial")
tail -n 40 "$folder/trial" | sed '$d' >&2
rm "$folder/trial"
[ "$status" = 0 ] || refuse setup "$said"
