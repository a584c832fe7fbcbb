#!/bin/sh
# Build the Genie's image with the Agent's system packages, unless the Marquee has that already.
: "${image:?}" "${packaged_image:?}" "${packages:?}" "${installation:?}"

base=$(docker image inspect --format '{{.Id}}' "$image" 2>/dev/null) || base=''
[ -z "$base" ] || ! has_packages "$base" || exit 0
changing

output=$(mktemp)
trap 'rm -f "$output"' EXIT
# Docker would colour standard error, in the middle of apt's lines too.
# The names were checked, and hold nothing that a shell or apt would take for more than a name.
docker build --force-rm --tag "$packaged_image" --label "genie-fleet.packages=$base $packages" \
  --label "genie-fleet.built-by=$installation" - >"$output" 2>&1 <<END && exit 0
FROM $image
USER root
RUN exec 2>&1 \\
 && apt-get update -qq \\
 && DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends \\
      -o APT::Cmd::Pattern-Only=true $packages \\
 && rm -rf /var/lib/apt/lists/*
USER 1000:1000
END

said=$(grep -Eo '\b(E: |W: Failed to fetch).*' "$output" | tail -n 4 | grep . || tail -n 4 "$output")
tail -n 30 "$output" >&2
! grep -q 'Failed to fetch' "$output" || refuse download "The system packages could not be fetched. $said"
refuse packages "The system packages could not be installed. $said"
