---
# Docker's own pools run out near 30 networks, so each slot gets a /28 from a range of ours.
- name: Make the private state folders, and read the chosen range and the networks in use
  marquee_script:
    name: read-networks.sh
    reads: true
    arguments: ["{{ ansible_check_mode | lower }}"]
  register: marquee_networks

- name: Keep the chosen range, or take the first free one
  ansible.builtin.set_fact:
    marquee_subnets: >-
      {{ marquee_networks.stdout.split()[0] if marquee_networks.stdout.split()[0] != 'none'
         else marquee_networks.stdout | regex_findall('\d+\.\d+\.\d+\.\d+(?:/\d+)?') | genie_free_range }}

- name: Refuse a host with no free range
  ansible.builtin.fail:
    msg: Every candidate range overlaps a route. Write a free /20 to ~/.genie-fleet/edge/subnets on the host.
  when: not marquee_subnets
