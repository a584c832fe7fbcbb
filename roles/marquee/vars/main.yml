---
marquee_host: "{{ marquee_found.facts.host }}"
marquee_edge_dir: "{{ marquee_host.home }}/.genie-fleet/edge"
# What Traefik reads only when it starts.
marquee_static_files: >-
  {{ ['traefik.yml'] + ['acme/ca.pem'] * (marquee_acme_ca_file != '' and marquee_tls != 'own')
     + ['acme/dns.json'] * (marquee_tls == 'wildcard') }}
