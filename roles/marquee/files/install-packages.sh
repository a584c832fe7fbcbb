# Docker, Compose v2, rsync and iptables, from the host's own apt sources.
export DEBIAN_FRONTEND=noninteractive
apt="apt-get --quiet --yes -o DPkg::Lock::Timeout=300"

candidate() { LC_ALL=C apt-cache policy "$1" | sed -n 's/^ *Candidate: \([0-9].*\)/\1/p'; }
installed() { dpkg-query --show --showformat '${Status}' "$1" 2>/dev/null | grep -q ' installed'; }
offered() { for name in "$@"; do [ -z "$(candidate "$name")" ] || echo "$name"; done; }

if ! { command -v rsync && docker compose version; } >/dev/null 2>&1; then
    $apt update
    packages=""
    command -v rsync >/dev/null || packages=rsync
    makers=no # Docker's own packages, and the distribution's, do not mix
    if command -v docker >/dev/null; then
        ! installed docker-ce-cli || makers=yes
    elif [ -n "$(candidate docker-ce)" ]; then
        makers=yes packages="$packages docker-ce docker-ce-cli docker-buildx-plugin"
    else
        packages="$packages iptables docker.io $(offered docker-cli docker-buildx apparmor)"
    fi
    if docker compose version >/dev/null 2>&1; then
        :
    elif [ $makers = yes ]; then
        packages="$packages docker-compose-plugin"
    elif [ -n "$(candidate docker-compose-v2)" ]; then
        packages="$packages docker-compose-v2"
    elif dpkg --compare-versions "$(candidate docker-compose)" ge 2; then
        packages="$packages docker-compose"
    else
        echo "This release has no Compose v2. Add Docker's own apt repository to the host." >&2
        exit 1
    fi
    # --no-remove, or apt could replace an existing Docker to satisfy a dependency.
    $apt install --no-install-recommends --no-remove --no-upgrade $packages
fi

if ! docker info >/dev/null 2>&1; then
    if [ -d /run/systemd/system ]; then systemctl enable --now docker; else service docker start; fi
    tries=0
    until docker info >/dev/null 2>&1; do
        tries=$((tries + 1))
        [ $tries -lt 60 ] || docker info >/dev/null
        sleep 0.5
    done
fi </dev/null
[ -z "${SUDO_USER:-}" ] || usermod --append --groups docker "$SUDO_USER"
echo changed
