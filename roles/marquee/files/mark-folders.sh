#!/bin/sh
# Give each folder that a container mounts a random mark, and print them all.
# A container keeps a folder that was deleted. With the marks as a label, it is then recreated.
: "${edge:?}"

for folder in "$edge" "$edge/dynamic" "$edge/acme" "$edge/../sockets" "$edge/../gateway"; do
  if [ ! -s "$folder/.mark" ]; then
    changing
    od -An -N6 -tx1 /dev/urandom | tr -d ' \n' >"$folder/.mark"
  fi
  cat "$folder/.mark"
done
