---
- name: Look at the host
  ansible.builtin.import_tasks: check.yml

- name: Choose the certificate
  ansible.builtin.import_tasks: certificate.yml
  when: marquee_tls == 'wildcard'

- name: Have Traefik order what it lacks
  marquee_script:
    name: order-again.sh
