---
genie_chat_file: ""
genie_chat_confirm: ""
genie_chat_forget_credentials: false
genie_chat_job: {}

# The Marquee is described once, in the inventory, for both roles.
genie_chat_marquee:
  root_domain: "{{ marquee_root_domain | default('') }}"
  https_port: "{{ marquee_https_port | default(443) }}"
  funded: "{{ marquee_funded | default(true) }}"
  funding_url: "{{ marquee_funding_url | default('') }}"
  status: "{{ marquee_status | default('active') }}"
  infra_state: "{{ marquee_infra_state | default('') }}"
genie_chat_probe_address: "{{ marquee_probe_address | default('') }}"
genie_chat_root_docker: "{{ marquee_root_docker | default(false) }}"
genie_chat_ca_file: "{{ marquee_ca_file | default('') }}"

genie_chat_backups_file: ""
genie_chat_snapshot: ""
genie_chat_restore_parts: [check, fill, seal]
# What the backup and restore scripts share. tar runs in a runtime image, since only root can read
# and own every file, and the SSH user is not root. $mount is `ro` or `rw`.
genie_chat_in_volume: !unsafe |
  data=${volumes%% *} helper=genie-copy-$agent marker=$state/incomplete/$agent
  has_data() { case " $found_volumes " in *" $data "*) ;; *) return 1 ;; esac; }
  end_helper() { docker rm --force "$helper" >/dev/null 2>&1 || true; }
  in_volume() {
    program=$1
    shift
    runtime=$(docker images --quiet --filter 'reference=genie-runtime:*-latest' | head -n 1)
    end_helper
    docker run --rm --interactive --name "$helper" --pull never --network none --log-driver none \
      --label "genie-fleet.installation=$installation" --user 0 --security-opt no-new-privileges \
      --cap-drop ALL --cap-add CHOWN --cap-add DAC_OVERRIDE --cap-add FOWNER --cap-add FSETID \
      --volume "$data:/volume:$mount" --workdir /volume --entrypoint "$program" "${runtime:-$image}" "$@"
  }
  # The marker names the volume that it was made for, so it can never condemn a later one.
  is_incomplete() {
    made_by=$(docker volume inspect --format '{{index .Labels "genie-fleet.restore"}}' "$data")
    [ -n "$made_by" ] && [ "$(cut -d ' ' -f 1 "$marker" 2>/dev/null)" = "$made_by" ]
  }
  check_no_data() {
    ! has_data || is_incomplete ||
      refuse has-data "The Agent has data on this Marquee, and that is never overwritten. Purge it there first, or choose another Marquee."
  }
