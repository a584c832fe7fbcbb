#!/bin/sh
# Give the gateway this host's certificate authorities, and the hash of a panel's key.
: "${installation:?}" "${key_hash?}"

folder=$HOME/.genie-fleet/gateway

for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
  [ -s "$bundle" ] || continue
  if ! cmp -s "$bundle" "$folder/ca.pem"; then
    changing
    cat "$bundle" >"$folder/ca.pem"
  fi
  break
done

if [ -n "$key_hash" ] && [ "$(cat "$folder/keys/$installation" 2>/dev/null)" != "$key_hash" ]; then
  changing
  mkdir -p "$folder/keys"
  echo "$key_hash" >"$folder/keys/$installation"
fi
