#!/bin/sh
# Record the data volumes that have no record yet, so that it is noticed when one goes missing.
: "${mark_format:?}"

records=$HOME/.genie-fleet/volumes
docker volume ls --filter 'name=^genie-.*-data$' --format "{{.Name}} $mark_format" |
  while read -r name mark; do
    agent=${name#genie-}
    agent=${agent%-data}
    # Those with an identity are recorded by the deploy or restore that makes them.
    case "$mark" in first | by-hand) ;; *) continue ;; esac
    [ ! -e "$records/$agent" ] || continue
    changing
    mkdir -p "$records"
    echo "$mark" >"$records/$agent"
  done
