---
# The same deploy as it is usually written, for comparison: facts, and a copy for each file.
- name: Deploy a Genie the ordinary way
  hosts: all
  tasks:
    - name: Make the folders
      ansible.builtin.file:
        path: "{{ remote }}/{{ item }}"
        state: directory
        mode: "0755"
      loop: "{{ files | map('dirname') | unique }}"

    - name: Copy the files
      ansible.builtin.copy:
        src: "{{ folder }}/{{ item }}"
        dest: "{{ remote }}/{{ item }}"
        mode: "0644"
      loop: "{{ files }}"

    - name: Bring the project up
      ansible.builtin.command: docker compose -p {{ project }} -f {{ remote }}/compose.yml up -d --force-recreate
      changed_when: true

    - name: Connect Traefik
      ansible.builtin.command: docker network connect {{ project }}_default genie-traefik
      changed_when: true

    - name: Write the route
      ansible.builtin.copy:
        src: "{{ folder }}/route.yml"
        dest: .genie-fleet/edge/dynamic/floor-{{ project }}.yml
        mode: "0644"

    - name: Wait for health
      ansible.builtin.uri:
        url: https://127.0.0.1:{{ port }}/api/health
        headers: {Host: "{{ host_name }}"}
        validate_certs: false
      register: health
      until: health.status == 200
      retries: 60
      delay: 1
