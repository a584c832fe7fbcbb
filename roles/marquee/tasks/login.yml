---
# Nothing here is a secret: the container knows only the hash of its password.
- name: Start a container that runs the provider's login and then ends
  ansible.builtin.shell: |
    name={{ marquee_login_name | quote }} image={{ marquee_login_image | quote }}
    docker image inspect "$image" >/dev/null 2>&1 || image={{ marquee_login_runtime_image | quote }}
    ! grep -qs tlsChallenge ~/.genie-fleet/edge/traefik.yml ||
      set -- --label "traefik.http.routers.$name.tls.certresolver=acme"
    docker run "$@" --detach --rm --pull never --name "genie-$name" --network genie-0-edge \
      --user 1000:1000 --cap-drop ALL --security-opt no-new-privileges --memory 1g --pids-limit 512 \
      --label "genie-fleet.chat=$name" --label traefik.enable=true \
      --label "traefik.http.routers.$name.rule=Host(\"$name.{{ marquee_root_domain }}\")" \
      --label "traefik.http.routers.$name.tls=true" \
      --label "traefik.http.services.$name.loadbalancer.server.port=3000" \
      "$image" genie login {{ marquee_login_recipe | quote }}
  changed_when: true
