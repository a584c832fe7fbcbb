#!/bin/sh
# Boot a lab server with systemd, under systemd-nspawn. Its disk is the current folder.
set -eu
root=$1 name=$2 cgroup=genie-lab-$3 public_key=$4 first_boot=$5

mkdir -p upper work merged docker containerd
mount -t overlay overlay -o "lowerdir=$root,upperdir=upper,workdir=work" merged
mount --rbind /dev merged/dev
chroot merged sh -c "$first_boot" sh "$name" "$public_key"
umount --lazy merged/dev

# A cgroup of its own in each tree, which is all that it sees of them.
for tree in $(findmnt --types cgroup,cgroup2 --noheadings --list --output TARGET); do
    mkdir -p "$tree/$cgroup"
    for file in cpuset.cpus cpuset.mems; do
        [ ! -e "$tree/$file" ] || cat "$tree/$file" >"$tree/$cgroup/$file"
    done
    echo $$ >"$tree/$cgroup/cgroup.procs"
done
# systemd-nspawn mounts the trees of cgroup v1 read-only, and Docker has to write to them.
cat >merged/usr/local/sbin/lab-init <<'END'
#!/bin/sh
for tree in $(findmnt --types cgroup --noheadings --list --output TARGET); do
    mount -o remount,bind,rw "$tree"
done
exec /sbin/init
END
chmod 755 merged/usr/local/sbin/lab-init

# It keeps its state in /run, which is this machine's.
mount -t tmpfs tmpfs /run
export SYSTEMD_NSPAWN_API_VFS_WRITABLE=network
exec systemd-nspawn --directory merged --machine "$name" --register=no --keep-unit \
    --private-network --capability=all --system-call-filter='add_key keyctl bpf' \
    --drop-capability=CAP_SYS_MODULE,CAP_SYS_TIME,CAP_SYS_RAWIO \
    --resolv-conf=off --timezone=off --link-journal=no --console=read-only --kill-signal=SIGKILL \
    --bind "$PWD/docker:/var/lib/docker" --bind "$PWD/containerd:/var/lib/containerd" \
    /usr/local/sbin/lab-init
