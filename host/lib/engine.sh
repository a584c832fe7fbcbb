# shellcheck shell=sh
# What is known of the host's Docker and network. host/facts.py and host/survey.py use it too.

# docker_folders ROOT DRIVER prints where Docker keeps volumes and images, one to a line.
# Both are from `docker info`. The containerd image store is the one whose driver is `overlayfs`.
docker_folders() {
  echo "$1"
  [ "$2" = overlayfs ] && [ ! -d "$1/containerd/daemon" ] || return 0
  sed -n "s/^root *= *[\"']\(.*\)[\"'].*/\1/p" /etc/containerd/config.toml 2>/dev/null | grep . ||
    echo /var/lib/containerd
}

# free_mb FOLDER prints nothing for one that is not here, as with Docker Desktop's VM.
free_mb() { df -Pk "$1" 2>/dev/null | awk 'NR == 2 { print int($4 / 1024) }'; }

# Print the room on the fullest of Docker's disks.
docker_free_mb() {
  engine=$(docker info --format '{{.Driver}} {{.DockerRootDir}}' 2>/dev/null | grep ' /') ||
    engine='none /var/lib'
  docker_folders "${engine#* }" "${engine%% *}" | while read -r each; do free_mb "$each"; done |
    sort -n | head -n 1
}

# Print the largest packet that every link of the host carries, up to Docker's own 1500.
smallest_mtu() {
  PATH=$PATH:/usr/sbin:/sbin ip -oneline link show up 2>/dev/null | awk '
    BEGIN { least = 1500 }
    $2 !~ /^(docker|br-|veth)/ && $4 == "mtu" && $5 >= 1280 && $5 < least { least = $5 }
    END { print least }'
}
