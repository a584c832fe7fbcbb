#!/bin/sh
# Take the files that could not be downloaded from the live deploy. $names has one to a line.
: "${folder:?}" "${run:?}" "${names:?}"

changing
cd "$folder" || exit
live=$(cat live 2>/dev/null || echo none)
printf '%s\n' "$names" | while IFS= read -r name; do
  cp -p "deploys/$live/genie/files/$name" "deploys/$run/genie/files/" 2>/dev/null || {
    rm -rf "deploys/$run"
    refuse download "Could not download $name, and there is no earlier copy."
  }
done
