#!/bin/sh
# The least that a deploy can do, on an SSH connection that is open already.
set -eu
ssh="ssh -F none -S $SOCKET"
tar -C "$FOLDER" -cf - . | $ssh host "mkdir -p floor/$PROJECT/a/b/c && tar -C floor/$PROJECT/a/b/c -xmf -"
$ssh host "docker compose -p $PROJECT -f floor/$PROJECT/a/b/c/compose.yml up -d --force-recreate &&
    docker network connect ${PROJECT}_default genie-traefik &&
    mv floor/$PROJECT/a/b/c/route.yml .genie-fleet/edge/dynamic/floor-$PROJECT.yml" 2>/dev/null
until curl --fail --silent --max-time 0.5 --cacert "$CA" --connect-to "::$ADDRESS:" \
    "$URL/api/health" >/dev/null; do
    sleep 0.05
done
