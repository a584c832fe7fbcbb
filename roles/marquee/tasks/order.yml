---
- name: Look at the host
  ansible.builtin.import_tasks: check.yml

- name: Choose the certificate
  ansible.builtin.import_tasks: certificate.yml
  when: marquee_tls == 'wildcard'

# Traefik retries a failed order only when its configuration changes. Nothing uses this middleware.
- name: Have Traefik order what it lacks
  ansible.builtin.copy:
    content: |
      http: {middlewares: {order-{{ now().strftime('%Y%m%d%H%M%S%f') }}: {compress: {minResponseBodyBytes: 1} } } }
    dest: "{{ marquee_edge_dir }}/dynamic/order.yml"
    mode: "0600"
