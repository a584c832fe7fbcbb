---
- name: Pull the image
  genie_shell:
    mode: pull
    arguments: ["{{ ansible_facts.genie_attempt.runtime_image }}"]
    script: |
      {% raw %}
      [ "$image" != "$1" ] ||
        refuse no-image "The Marquee lacks the image $image. Get it on the Marquee's page, or with: geniectl marquee images"
      # The private config knows no contexts, so the engine is looked up first.
      engine=$(docker context inspect --format '{{.Endpoints.docker.Host}}')
      docker --config "$folder/deploys/$(staged)/docker" --host "$engine" pull --quiet "$image"
      {% endraw %}
  when: not genie_chat_claim.facts.has_image
  changed_when: true

- name: Create the volumes and recreate the container
  genie_shell:
    report: true
    script: |
      {% raw %}
      cd "$folder"
      staged=$(staged)
      install -d -m 755 "$state/sockets/$chat" # the Marquee's Docker proxy puts a socket there
      check_volume # again, since a pull can take long
      has_data || create_data_volume
      remember_volume
      for cache in ${volumes#* }; do
        case " $found_volumes " in *" $cache "*) continue ;; esac
        docker volume create --label "genie-fleet.installation=$installation" \
          --label "genie-fleet.agent=$agent" "$cache" >/dev/null
      done
      docker image inspect "$image" --format \
        '{"image_id": {{json .Id}}, "digests": {{json .RepoDigests}}, "volume": "'"$volume"'"}' &

      up() {
        docker compose -p "$project" -f "deploys/$staged/compose.yml" \
          up -d --remove-orphans --force-recreate >compose.log 2>&1
      }
      conflict() { # Compose may put a prefix before the name while it recreates
        sed -n "s|.*container name \"/\([0-9a-f_]*$container\)\" is already in use.*|\1|p" compose.log
      }
      status=0
      up || status=$?
      if [ "$status" != 0 ] && [ -n "$(conflict)" ]; then
        docker rm --force $(conflict) >/dev/null 2>&1 || true
        status=0
        up || status=$?
        [ "$status" = 0 ] || [ -z "$(conflict)" ] ||
          refuse name-conflict "A stale container holds the name $container and outlived its cleanup."
      fi
      [ "$status" = 0 ] || { cat compose.log >&2; exit "$status"; }

      echo "$staged" >live
      find deploys -mindepth 1 -maxdepth 1 ! -name "$staged" -exec rm -rf {} +
      wait $!
      {% endraw %}
