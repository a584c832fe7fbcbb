---
# Docker's own pools run out near 30 networks, so each slot gets a /28 from a range of ours.
- name: Keep the chosen range, or take the first free one
  ansible.builtin.set_fact:
    marquee_subnets: "{{ marquee_host.subnets or marquee_host.networks | genie_free_range }}"

- name: Refuse a host with no free range
  ansible.builtin.fail:
    msg: Every candidate range overlaps a route. Write a free /20 to ~/.genie-fleet/edge/subnets on the host.
  when: not marquee_subnets
