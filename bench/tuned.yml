---
# The same deploy as an experienced user of Ansible would write it, for comparison.
- name: Deploy a Genie with the usual modules
  hosts: all
  gather_facts: false
  vars:
    ansible_pipelining: true
    ansible_python_interpreter: /usr/bin/python3
  tasks:
    - name: Send the files
      ansible.posix.synchronize:
        src: "{{ folder }}/"
        dest: "{{ remote }}/"
        use_ssh_args: true

    - name: Bring the project up
      community.docker.docker_compose_v2:
        project_src: "{{ remote }}"
        project_name: "{{ project }}"
        recreate: always

    - name: Connect Traefik, and give it the route
      ansible.builtin.shell: >-
        docker network connect {{ project }}_default genie-traefik &&
        mv {{ remote }}/route.yml .genie-fleet/edge/dynamic/floor-{{ project }}.yml
      changed_when: true

    - name: Wait for health
      ansible.builtin.uri:
        url: https://127.0.0.1:{{ port }}/api/health
        headers: {Host: "{{ host_name }}"}
        validate_certs: false
      register: health
      until: health.status == 200
      retries: 200
      delay: 0.05
