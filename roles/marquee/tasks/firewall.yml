---
- name: Refuse to go on without the rule
  ansible.builtin.fail:
    msg: >-
      The rule that keeps Genies from link-local addresses, such as a cloud's metadata service, needs
      Linux and sudo without a password. Allow that, or turn the Marquee's firewall rule off.
  when: not marquee_host.sudo and marquee_subnets not in marquee_host.firewall_script

- name: Install the rule, for now and for every boot
  marquee_script:
    name: install-firewall.sh
    as_root: true
    arguments: ["{{ lookup('ansible.builtin.template', 'firewall.sh.j2') }}"]
  when: marquee_host.sudo
