---
- name: Reload systemd
  ansible.builtin.systemd_service:
    daemon_reload: true
  become: "{{ marquee_needs_sudo }}"
  when: marquee_host.has_systemd
