---
- name: Add Docker's own apt repository
  become: "{{ marquee_needs_sudo }}"
  block:
    - name: Make the folder for its key
      ansible.builtin.file:
        path: /etc/apt/keyrings
        state: directory
        mode: "0755"

    - name: Fetch its key
      ansible.builtin.get_url:
        url: "{{ marquee_docker_repository | trim('/') }}/gpg"
        dest: /etc/apt/keyrings/genie-fleet-docker.asc
        mode: "0644"
        force: true

    - name: List it as a source
      ansible.builtin.copy:
        content: |
          Types: deb
          URIs: {{ marquee_docker_repository }}
          Suites: {{ marquee_host.codename }}
          Components: stable
          Signed-By: /etc/apt/keyrings/genie-fleet-docker.asc
        dest: /etc/apt/sources.list.d/genie-fleet-docker.sources
        mode: "0644"

    - name: Read its package list
      ansible.builtin.apt:
        update_cache: true
        update_cache_retries: 2
        lock_timeout: 300

  rescue: # a source that does not work would break the host's own updates
    - name: Remove it again
      ansible.builtin.file:
        path: /etc/apt/sources.list.d/genie-fleet-docker.sources
        state: absent

    - name: Say why
      ansible.builtin.fail:
        msg: "{{ marquee_docker_repository }} is no apt repository for this host: {{ ansible_failed_result.msg[-300:] }}"
