#!/bin/sh
# Remove every provider's credentials from the data volume.
: "${orphan:?}" "${volume_secrets:?}" "${secret_files:?}" "${check_mode:?}"

has_data || exit 0
# An orphan's Agent may have been started here again, and the credentials are then that Genie's.
[ "$orphan" = false ] || is_claimed_by_this_chat || exit 0
[ "$check_mode" = false ] || changing # only a container could tell whether there are any

trap end_helper EXIT
removed=$(in_volume rw python3 -I -c "$volume_secrets" wipe "$secret_files")
[ -z "$removed" ] || changing
