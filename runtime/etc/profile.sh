# shellcheck shell=sh
# /etc/profile has just reset the PATH, so a login shell would lose what the Genie has installed.
[ -z "${GENIE_PATH:-}" ] || PATH=$GENIE_PATH
