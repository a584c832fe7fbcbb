---
# An order that is placed before the CNAME exists only counts against the authority's limits.
- name: Register with acme-dns and check the CNAME
  marquee_acme_dns:
    url: "{{ marquee_acme_dns_url }}"
    account_file: "{{ marquee_acme_dns_account_file }}"
    root_domain: "{{ marquee_root_domain }}"
    resolver: "{{ marquee_dns_resolver }}"
  register: marquee_acme_dns
  when: marquee_tls == 'wildcard'

- name: Tell Traefik which certificate to serve or to order, and where the panel is
  ansible.builtin.template:
    src: dynamic.yml.j2
    dest: "{{ marquee_edge_dir }}/dynamic/{{ marquee_root_domain }}.yml"
    mode: "0600"
  diff: false # it may hold the certificate's key
