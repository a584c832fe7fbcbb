# Record the data volumes that have no record yet, so that it is noticed when one goes missing.
records=$HOME/.genie-fleet/volumes
mkdir -p "$records"
docker volume ls --filter 'name=^genie-.*-data$' --format "{{.Name}} $mark_format" | while read -r name mark; do
    agent=${name#genie-}
    agent=${agent%-data}
    # Those with an identity are recorded by the deploy or restore that makes them.
    case "$mark" in first | by-hand) ;; *) continue ;; esac
    [ -e "$records/$agent" ] || { echo "$mark" >"$records/$agent" && echo changed; }
done
