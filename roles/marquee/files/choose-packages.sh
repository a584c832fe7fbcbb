#!/bin/sh
# Print the packages that give this host Docker and Compose v2, from its own apt sources.

candidate() { LC_ALL=C apt-cache policy "$1" | sed -n 's/^ *Candidate: \([0-9].*\)/\1/p'; }
is_offered() { [ -n "$(candidate "$1")" ]; }
is_installed() { dpkg-query --show --showformat '${Status}' "$1" 2>/dev/null | grep -q ' installed'; }

packages=""

# Docker's own packages, and the distribution's, do not mix.
from_docker=false
if command -v docker >/dev/null; then
  ! is_installed docker-ce-cli || from_docker=true
elif is_offered docker-ce; then
  from_docker=true
  packages="$packages docker-ce docker-ce-cli docker-buildx-plugin"
else
  packages="$packages iptables docker.io"
  for optional in docker-cli docker-buildx apparmor; do
    ! is_offered $optional || packages="$packages $optional"
  done
fi

if docker compose version >/dev/null 2>&1; then
  :
elif [ $from_docker = true ]; then
  packages="$packages docker-compose-plugin"
elif is_offered docker-compose-v2; then
  packages="$packages docker-compose-v2"
elif dpkg --compare-versions "$(candidate docker-compose)" ge 2; then
  packages="$packages docker-compose"
elif is_offered docker-compose-plugin; then
  packages="$packages docker-compose-plugin"
else
  echo "This release has no Compose v2. Give the Marquee Docker's own apt repository" >&2
  exit 1
fi
echo "$packages"
