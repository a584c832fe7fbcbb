---
# Docker's own pools run out near 30 networks, so each slot gets a /28 from a range of ours.
- name: Read the chosen range and the networks in use
  ansible.builtin.shell: |
    {% raw %}
    cat ~/.genie-fleet/edge/subnets 2>/dev/null || echo none
    ip -4 route show table all 2>/dev/null || true
    docker network inspect --format '{{range .IPAM.Config}}{{.Subnet}} {{end}}' $(docker network ls -q)
    {% endraw %}
  register: marquee_networks
  changed_when: false
  check_mode: false

- name: Keep the chosen range, or take the first free one
  ansible.builtin.set_fact:
    marquee_subnets: >-
      {{ marquee_networks.stdout_lines[0] if marquee_networks.stdout_lines[0] != 'none'
         else marquee_networks.stdout | regex_findall('\d+\.\d+\.\d+\.\d+(?:/\d+)?') | genie_free_range }}

- name: Refuse a host with no free range
  ansible.builtin.fail:
    msg: Every candidate range overlaps a route. Write a free /20 to ~/.genie-fleet/edge/subnets on the host.
  when: not marquee_subnets
