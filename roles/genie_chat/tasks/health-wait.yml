---
- name: Wait until the Genie answers over TLS
  genie_health:
    file: "{{ genie_chat_file }}"
    address: "{{ genie_chat_probe_address }}"
    ca_file: "{{ genie_chat_ca_file }}"
    state: |
      {% raw %}
      docker inspect "$container" --format '{{if or .RestartCount (not .State.Running)}}crashed{{end}}' ||
        echo crashed
      {% endraw %}
    answers: |
      docker exec "$container" curl --fail --silent --output /dev/null --noproxy '*' --max-time 5 \
        http://127.0.0.1:3000/api/health && echo yes
    logs: docker logs --tail 20 "$container" 2>&1
    unroute: drop_route "$project"; docker rm --force "$container"
