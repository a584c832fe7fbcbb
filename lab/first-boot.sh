#!/bin/sh
# What a provider's image does at its first boot. sshd keeps every default.
set -eu
name=$1 public_key=$2

! id deploy >/dev/null 2>&1 || exit 0
echo "$name" >/etc/hostname
printf '127.0.0.1 localhost %s\n' "$name" >/etc/hosts
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
rm -f /etc/ssh/ssh_host_*
ssh-keygen -A >/dev/null
# Not uid 1000, so that nothing works only because the Genie's user has the same id.
useradd --create-home --uid 1500 --shell /bin/bash deploy
! getent group docker >/dev/null || usermod --append --groups docker deploy
echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy
install -d -o deploy -m 700 /home/deploy/.ssh
echo "$public_key" >/home/deploy/.ssh/authorized_keys
