# $1 is the script that loads the rule. systemd runs it before Docker, so no Genie starts without it.
PATH="$PATH:/usr/sbin:/sbin"
script=/usr/local/sbin/genie-fleet-firewall
units=/etc/systemd/system
unit="[Unit]
Description=Keep Genies from link-local addresses
Before=docker.service
After=netfilter-persistent.service nftables.service ufw.service firewalld.service

[Service]
Type=oneshot
ExecStart=$script"

changed=""
put() { # put FILE MODE TEXT
    [ "$(cat "$1" 2>/dev/null)" != "$(printf '%s' "$3")" ] || return 0
    printf '%s\n' "$3" | install -D -m "$2" /dev/stdin "$1"
    changed=changed
}
put "$script" 755 "$1"
put "$units/genie-fleet-firewall.service" 644 "$unit"
if [ ! -e "$units/docker.service.wants/genie-fleet-firewall.service" ]; then
    mkdir -p "$units/docker.service.wants"
    ln -sf ../genie-fleet-firewall.service "$units/docker.service.wants/"
    changed=changed
fi
[ -z "$changed" ] || [ ! -d /run/systemd/system ] || systemctl daemon-reload
added=$("$script")
[ -z "$changed$added" ] || echo changed
