#!/bin/sh
# Print the packages that give this host Docker, Compose v2 and rsync, from its own apt sources.

candidate() { LC_ALL=C apt-cache policy "$1" | sed -n 's/^ *Candidate: \([0-9].*\)/\1/p'; }
is_offered() { [ -n "$(candidate "$1")" ]; }
is_installed() { dpkg-query --show --showformat '${Status}' "$1" 2>/dev/null | grep -q ' installed'; }

packages=""
command -v rsync >/dev/null || packages=rsync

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
else
  echo "This release has no Compose v2. Add Docker's own apt repository to the host." >&2
  exit 1
fi
# On a line of its own, whatever the user's shell profile printed before it.
printf '\npackages: %s\n' "$packages"
