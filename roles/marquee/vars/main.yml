---
marquee_host: "{{ marquee_found.facts.host }}"
marquee_needs_sudo: "{{ marquee_host.uid != 0 }}"
marquee_state_dir: "{{ marquee_host.home }}/.genie-fleet"
marquee_address: "{{ ansible_host | default(inventory_hostname) }}"
marquee_edge_dir: "{{ marquee_state_dir }}/edge"

# If the SSH user's profile prints anything, Ansible can neither expand a ~ nor use SFTP.
ansible_remote_tmp: /tmp
ansible_ssh_transfer_method: piped

# What Traefik reads only when it starts.
marquee_static_files: >-
  {{ ['traefik.yml']
     + (['acme/ca.pem'] if marquee_acme_ca_file and marquee_tls != 'own' else [])
     + (['acme/dns.json'] if marquee_tls == 'wildcard' else []) }}
