---
- name: Look at the host
  ansible.builtin.import_tasks: check.yml

- name: Check the allowed private addresses
  ansible.builtin.assert:
    that: marquee_private_allow | genie_network_rules([]) | length > 0
    quiet: true

- name: Refuse a port that is taken
  ansible.builtin.fail:
    msg: >-
      Port {{ marquee_https_port }} is held by {{ marquee_host.port_holder }}, and nothing was changed.
      Stop that, or give the Marquee another HTTPS port.
  when: marquee_host.port_holder != ''

- name: Refuse a host that is another Marquee
  marquee_script:
    name: claim-host.sh
    inputs:
      marquee: "{{ marquee_id }}"
      others: "{{ marquee_others | join(' ') }}"
  when: marquee_id != ''

- name: Install what is missing
  ansible.builtin.include_tasks: packages.yml
  when: not (marquee_host.docker and marquee_host.compose)

- name: Set up the edge
  when: marquee_host.docker != '' or not ansible_check_mode
  block:
    - name: Make the private state folders
      ansible.builtin.file:
        path: "{{ marquee_state_dir }}/{{ item }}"
        state: directory
        mode: "0700"
      loop: [".", edge/dynamic, edge/acme, sockets, gateway]

    - name: Choose the Genies' subnets
      ansible.builtin.import_tasks: subnets.yml

    - name: Keep Genies from private networks
      ansible.builtin.import_tasks: firewall.yml
      when: marquee_firewall | bool

    - name: Let them reach private networks
      ansible.builtin.include_tasks: no-firewall.yml
      when: not marquee_firewall | bool and marquee_host.firewall_script != '' and marquee_host.sudo

    - name: Provide the images that differ
      marquee_images:
        archives: "{{ marquee_image_archives }}"
        providers: "{{ marquee_image_providers }}"
        update: "{{ marquee_update_images }}"
        repository: "{{ marquee_image_repository }}"
        registries_file: "{{ marquee_registries_file }}"
        traefik_image: "{{ marquee_traefik_image }}"
        pinned: "{{ marquee_pinned_images }}"
        installation: "{{ marquee_installation }}"
        free_disk_mb: "{{ marquee_host.free_disk_mb }}"
      register: marquee_provided

    - name: Record the data volumes that are older than identities
      marquee_script:
        name: record-volumes.sh

    - name: Run Traefik
      ansible.builtin.import_tasks: traefik.yml

    # Last, since all the rest can be done without sudo.
    - name: Say that the firewall's rules are out of date
      ansible.builtin.fail:
        msg: >-
          The host is set up, but its firewall rules could not be brought up to date. That needs sudo
          without a password. Allow that, or turn the Marquee's firewall rule off.
      when: >-
        marquee_firewall | bool and not marquee_host.sudo
        and marquee_host.firewall_script | trim != lookup('ansible.builtin.template', 'firewall.sh.j2') | trim
