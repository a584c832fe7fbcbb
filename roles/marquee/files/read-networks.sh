# The chosen range, then every route and network. $1 says whether this is check mode.
state=$HOME/.genie-fleet
[ "$1" = true ] ||
    install -d -m 700 "$state" "$state/edge/dynamic" "$state/edge/acme" "$state/sockets" "$state/loaded"
cat "$state/edge/subnets" 2>/dev/null || echo none
PATH="$PATH:/usr/sbin:/sbin" ip -4 route show table all 2>/dev/null || true
docker network inspect --format '{{range .IPAM.Config}}{{.Subnet}} {{end}}' $(docker network ls -q)
