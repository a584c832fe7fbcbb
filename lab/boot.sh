#!/bin/sh
# PID 1 of a lab Marquee, in fresh namespaces. Its disk is the current folder, and survives a reboot.
set -eu
root=$1 name=$2 cgroup=genie-lab-$3 public_key=$4

mkdir -p upper work merged docker
mount -t overlay overlay -o "lowerdir=$root,upperdir=upper,workdir=work" merged
mkdir -p merged/var/lib/docker merged/old
# Docker's own overlays cannot stand on another overlay.
mount --bind docker merged/var/lib/docker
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
if ! id deploy >/dev/null 2>&1; then
    printf '127.0.0.1 localhost %s\n' "$name" >/etc/hosts
    echo 'nameserver 127.0.0.1' >/etc/resolv.conf
    rm -f /etc/ssh/ssh_host_*
    ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
    printf 'PerSourcePenalties no\nMaxStartups 100\n' >/etc/ssh/sshd_config.d/lab.conf
    # Not uid 1000, so that nothing works only because the Genie's user has the same id.
    useradd --create-home --uid 1500 --shell /bin/bash deploy
    ! getent group docker >/dev/null || usermod --append --groups docker deploy
    echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy
    install -d -o deploy -m 700 /home/deploy/.ssh
    echo "$public_key" >/home/deploy/.ssh/authorized_keys
    mkdir -p /etc/docker
    echo "{\"cgroup-parent\": \"/$cgroup\"}" >/etc/docker/daemon.json
fi
# What systemd would run before Docker.
sed -n 's/^ExecStart=//p' /etc/systemd/system/docker.service.wants/*.service 2>/dev/null | sh >&2

mkdir -p /run/sshd
/usr/sbin/sshd
echo booted
exec tini -- cat >/dev/null
