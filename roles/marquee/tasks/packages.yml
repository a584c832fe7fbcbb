---
- name: Refuse a host on which nothing can be installed
  ansible.builtin.fail:
    msg: >-
      The host needs Docker (for this user), Compose v2 and rsync, and lacks at least one.
      {{ 'Installing them needs sudo without a password.' if marquee_host.has_apt
         else 'Only on Debian and Ubuntu can they be installed for you.' }}
  when: not (marquee_host.has_apt and marquee_host.sudo)

- name: Install the packages, and leave an existing Docker as it is
  marquee_script:
    name: install-packages.sh
    as_root: true
    doing: Installing packages

- name: Log in again, now in the docker group
  ansible.builtin.meta: reset_connection # noqa: no-free-form
