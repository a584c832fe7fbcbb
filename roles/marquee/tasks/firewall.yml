---
- name: Refuse to go on without the rule
  ansible.builtin.fail:
    msg: >-
      The rule that keeps Genies from private networks and a cloud's metadata service needs
      Linux and sudo without a password. {{ 'Add this machine by its SSH address'
      if ansible_connection | default('') == 'local' else 'Allow that' }}, or turn the Marquee's firewall rule off.
  when: not marquee_host.sudo and marquee_subnets not in marquee_host.firewall_script

- name: Install the rule, for now and for every boot
  when: marquee_host.sudo
  become: "{{ marquee_needs_sudo }}"
  block:
    - name: Write the script that loads the rule
      ansible.builtin.template:
        src: firewall.sh.j2
        dest: /usr/local/sbin/genie-fleet-firewall
        mode: "0755"

    - name: Write its systemd unit
      ansible.builtin.copy:
        src: genie-fleet-firewall.service
        dest: /etc/systemd/system/
        mode: "0644"
      notify: Reload systemd

    # What `systemctl enable` would do. This also works where systemd is not running yet.
    - name: Have systemd run it before Docker
      when: not marquee_host.firewall_enabled
      block:
        - name: Make the folder of the units that Docker wants
          ansible.builtin.file:
            path: /etc/systemd/system/docker.service.wants
            state: directory
            mode: "0755"

        - name: Link the unit there
          ansible.builtin.file:
            src: ../genie-fleet-firewall.service
            dest: /etc/systemd/system/docker.service.wants/genie-fleet-firewall.service
            state: link
            force: true
            follow: false
          notify: Reload systemd

    - name: Load the rule
      ansible.builtin.command: /usr/local/sbin/genie-fleet-firewall
      register: marquee_rules
      changed_when: marquee_rules.stdout != ''

# Now, since a later failure would lose the notification.
- name: Tell systemd
  ansible.builtin.meta: flush_handlers # noqa: no-free-form
