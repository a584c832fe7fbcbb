---
- name: Refuse a host on which nothing can be installed
  ansible.builtin.fail:
    msg: >-
      The host needs Docker (for this user) and Compose v2, and lacks at least one.
      {{ 'If Docker runs, add ' ~ marquee_host.user ~ ' to the docker group.' if marquee_host.has_docker else '' }}
      {{ 'Installing them needs sudo without a password.' if marquee_host.has_apt
         else 'Only on Debian and Ubuntu can they be installed for you.' }}
  when: not (marquee_host.has_apt and marquee_host.sudo)

# The apt module would first install its own Python library, which check mode must not do.
- name: Say that packages would be installed
  ansible.builtin.debug:
    msg: Docker and Compose v2 would be installed and started, as far as they are missing.
  changed_when: true
  when: ansible_check_mode

- name: Install and start what is missing
  when: not ansible_check_mode
  block:
    - name: Install packages
      when: not (marquee_host.has_docker and marquee_host.compose)
      block:
        - name: Update the package lists
          ansible.builtin.apt:
            update_cache: true
            lock_timeout: 300
          become: "{{ marquee_needs_sudo }}"

        - name: Turn to Docker's own repository for Compose v2
          ansible.builtin.include_tasks: docker-repository.yml
          when: marquee_docker_repository != '' and not marquee_host.compose

        - name: Choose the packages
          marquee_script:
            name: choose-packages.sh
          register: marquee_packages

        - name: Install the packages, and leave an existing Docker as it is
          ansible.builtin.apt:
            name: "{{ marquee_packages.stdout.split() }}"
            install_recommends: false
            fail_on_autoremove: true # or apt could replace an existing Docker
            lock_timeout: 300
          become: "{{ marquee_needs_sudo }}"

    - name: Let the user use Docker
      when: not marquee_host.docker
      become: "{{ marquee_needs_sudo }}"
      block:
        - name: Start Docker, now and at every boot
          ansible.builtin.service:
            name: docker
            state: started
            enabled: true
            use: "{{ 'systemd' if marquee_host.has_systemd else 'sysvinit' }}"

        - name: Wait until Docker answers
          ansible.builtin.command: docker info
          register: marquee_docker
          until: marquee_docker.rc == 0
          retries: 30
          delay: 1
          changed_when: false

        - name: Add the user to the docker group
          ansible.builtin.user:
            name: "{{ marquee_host.user }}"
            groups: docker
            append: true
          when: marquee_needs_sudo

- name: Log in again, now in the docker group
  ansible.builtin.meta: reset_connection # noqa: no-free-form

- name: Look at the host again
  ansible.builtin.import_tasks: check.yml
