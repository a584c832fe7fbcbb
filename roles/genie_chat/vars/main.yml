---
# What the gate checks. The Marquee is described once, in the inventory, for both roles.
genie_chat_marquee:
  root_domain: "{{ marquee_root_domain | default('') }}"
  https_port: "{{ marquee_https_port | default(443) }}"
  funded: "{{ marquee_funded | default(true) }}"
  funding_url: "{{ marquee_funding_url | default('') }}"
  status: "{{ marquee_status | default('active') }}"
  infra_state: "{{ marquee_infra_state | default('') }}"
