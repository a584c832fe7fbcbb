---
- name: Take the rules out, for now and for every boot
  become: "{{ marquee_needs_sudo }}"
  block:
    - name: Empty their chain
      ansible.builtin.iptables:
        chain: GENIE-FLEET
        flush: true
      failed_when: false # something else may have flushed the host's rules

    - name: Remove the script and its unit
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop:
        - /etc/systemd/system/docker.service.wants/genie-fleet-firewall.service
        - /etc/systemd/system/genie-fleet-firewall.service
        - /usr/local/sbin/genie-fleet-firewall
      notify: Reload systemd
