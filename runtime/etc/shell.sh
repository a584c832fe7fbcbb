#!/bin/bash
# Open a shell. If the user's startup files end it, open one without them.
has_started=false
trap 'has_started=true' USR1
/bin/bash --rcfile "${0%/*}/bashrc.sh" -i
status=$?
# One that ran for longer was used: the files may have swapped it for another with `exec`.
if [ "$has_started" = true ] || [ "$SECONDS" -ge 10 ]; then
  exit "$status"
fi
echo "A startup file such as ~/.bashrc ended the shell. This one has read none."
exec /bin/bash --rcfile /dev/null -i
