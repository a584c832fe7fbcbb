---
- name: Choose the certificate
  ansible.builtin.import_tasks: certificate.yml

- name: Mark the folders that containers mount
  marquee_script:
    name: mark-folders.sh
  register: marquee_marks

# Their digests are labels of the container, so Compose recreates it when one changes. A handler
# would miss a change whose run failed.
- name: Write Traefik's settings and the Compose file
  ansible.builtin.template:
    src: "{{ item | basename }}.j2"
    dest: "{{ marquee_edge_dir }}/{{ item }}"
    mode: "0600"
  diff: false # they hold the EAB key and the acme-dns account
  loop: "{{ marquee_static_files + ['compose.yml'] }}"

# First, so that a Traefik that is recreated has them from its first moment.
- name: Route every Genie
  ansible.builtin.import_tasks: routes.yml

- name: Start Traefik
  marquee_script:
    name: start-traefik.sh
  tags: [starts-traefik]

- name: Attach Traefik to every Genie's network
  ansible.builtin.import_tasks: attach.yml

- name: Run the gateway
  ansible.builtin.import_tasks: gateway.yml

# Last, because deploys take this file as the sign that the Marquee is set up.
- name: Record the range
  ansible.builtin.copy:
    content: "{{ marquee_subnets }}\n"
    dest: "{{ marquee_edge_dir }}/subnets"
    mode: "0600"
