---
# The proxy holds the Docker socket, so it runs from a runtime image and never from an Agent's own.
- name: Find an image and a user for the Docker proxy
  ansible.builtin.shell: |
    {% raw %}
    id -u
    ls -nL /var/run/docker.sock | awk '{ print $4 }'
    docker images --filter 'reference=genie-runtime:*-latest' --format '{{.Repository}}:{{.Tag}}'
    {% endraw %}
  register: marquee_proxy # noqa: risky-shell-pipe
  changed_when: false
  check_mode: false

- name: Write the certificate and the Compose file
  ansible.builtin.template:
    src: "{{ item.template }}"
    dest: "{{ marquee_edge_dir }}/{{ item.file }}"
    mode: "0600"
  diff: false # one of them holds the certificate's key
  loop:
    - template: certificate.yml.j2
      file: dynamic/{{ marquee_root_domain }}.yml
    - template: compose.yml.j2
      file: compose.yml

- name: Start Traefik
  ansible.builtin.command:
    argv: [docker, compose, -f, "{{ marquee_edge_dir }}/compose.yml", up, -d]
  register: marquee_traefik
  changed_when: "'Started' in marquee_traefik.stderr"

- name: Attach Traefik to every Genie's network
  ansible.builtin.import_tasks: attach.yml

# Last, because deploys take this file as the sign that the Marquee is set up.
- name: Record the range
  ansible.builtin.copy:
    content: "{{ marquee_subnets }}\n"
    dest: "{{ marquee_edge_dir }}/subnets"
    mode: "0600"
