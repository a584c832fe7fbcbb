#!/bin/sh
# PID 1 of a lab Marquee, in fresh namespaces. Its disk is the current folder, and survives a reboot.
set -eu
root=$1 name=$2 cgroup=genie-lab-$3 public_key=$4 first_boot=$5

mkdir -p upper work merged docker containerd
mount -t overlay overlay -o "lowerdir=$root,upperdir=upper,workdir=work" merged
mkdir -p merged/var/lib/docker merged/var/lib/containerd merged/old
# Docker's own overlays cannot stand on another overlay.
mount --bind docker merged/var/lib/docker
mount --bind containerd merged/var/lib/containerd
# The cached image layers. Not below Docker's own folder, where it unmounts everything as it ends.
if [ -d layers ]; then
    mkdir -p merged/var/lib/lab-layers
    mount --bind -o ro layers/ merged/var/lib/lab-layers
fi
mount -t proc proc merged/proc
mount -t tmpfs -o mode=755 tmpfs merged/run
mount --rbind /sys merged/sys
mount --rbind /dev merged/dev
cd merged
pivot_root . old
cd /
umount --lazy /old
mount --make-rshared /

hostname "$name"
ip link set lo up
sh -c "$first_boot" sh "$name" "$public_key"
mkdir -p /etc/docker
[ -e /etc/docker/daemon.json ] || echo "{\"cgroup-parent\": \"/$cgroup\"}" >/etc/docker/daemon.json
# What systemd would run before Docker.
sed -n 's/^ExecStart=//p' /etc/systemd/system/docker.service.wants/*.service 2>/dev/null | sh >&2

mkdir -p /run/sshd
/usr/sbin/sshd
echo booted
exec tini -- cat >/dev/null
