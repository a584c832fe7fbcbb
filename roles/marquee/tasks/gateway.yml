---
- name: Tell the gateway which addresses are closed
  ansible.builtin.copy:
    content: "{{ marquee_private_allow | genie_network_rules([marquee_address] + marquee_host.addresses) | to_json }}\n"
    dest: "{{ marquee_state_dir }}/gateway/config.json"
    mode: "0600"

- name: Prepare what it trusts
  marquee_script:
    name: trust-at-gateway.sh
    inputs:
      installation: "{{ marquee_installation }}"
      key_hash: "{{ marquee_gateway_key_hash }}"

- name: Run the gateway
  marquee_script:
    name: start-gateway.sh
    inputs:
      update: true
    reports: true
  register: marquee_gateway
  tags: [starts-traefik]

- name: Route the panel to it
  ansible.builtin.template:
    src: gateway.yml.j2
    dest: "{{ marquee_edge_dir }}/dynamic/gateway-{{ marquee_installation }}.yml"
    mode: "0600"
  when: marquee_gateway_key_hash != '' and marquee_gateway.facts.has_gateway | default(false)
