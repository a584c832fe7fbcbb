---
- name: Wait until the Genie answers over TLS
  genie_health:
    file: "{{ genie_chat_file }}"
    address: "{{ genie_chat_probe_address }}"
    ca_file: "{{ genie_chat_ca_file }}"
    state: |
      {% raw %}
      docker inspect "$container" --format \
        '{{if or .RestartCount (not .State.Running)}}crashed{{else}}{{.State.Health.Status}}{{end}}' ||
        echo crashed
      {% endraw %}
    logs: docker logs --tail 20 "$container" 2>&1
    unroute: docker rm --force "$container"
