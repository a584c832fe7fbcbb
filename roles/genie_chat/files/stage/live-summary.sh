#!/bin/sh
# Print whether the live deploy is also the newest that was staged, and then its summary.
: "${folder:?}"

live=$(cat "$folder/live" 2>/dev/null) || exit 0
if [ "$live" = "$(staged)" ]; then echo newest; else echo overtaken; fi
cat "$folder/deploys/$live/summary.txt" 2>/dev/null || true
