# shellcheck shell=sh
# What every script of the roles can use. plugin_utils/scripts.py puts it in front of them.
: "${check_mode:?}"

# refuse CAUSE MESSAGE ends the script, and names the cause of its failure.
refuse() {
  printf '\ngenie-fleet-refusal %s %s' "$1" "$2" >&2
  exit 1
}

# Call this before a change. The task then reports `changed`, and in check mode it ends here.
changing() {
  echo genie-fleet-changed >&2
  [ "$check_mode" = false ] || exit 0
}
