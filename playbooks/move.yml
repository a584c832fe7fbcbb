---
# By hand, with -e genie_chat_from=HOST -e genie_chat_to=HOST. A panel's job runs the same steps one
# by one, and records each in its database, so that another worker can go on after a crash.
- name: Check the target
  hosts: "{{ genie_chat_to | default('marquees[0]') }}"
  gather_facts: false
  tasks:
    - name: Refuse a move with no two hosts
      ansible.builtin.assert:
        that: genie_chat_from | default('') in groups.marquees | difference([genie_chat_to | default('')])
        fail_msg: Name two hosts of the inventory, in genie_chat_from and genie_chat_to.
        quiet: true

    - name: Refuse a target that has data or lacks the image
      ansible.builtin.include_role:
        name: genie_chat
        tasks_from: restore
      vars:
        genie_chat_restore_parts: [check, image]

- name: Stop the source and back it up
  hosts: "{{ genie_chat_from | default('marquees[0]') }}"
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Save
      block:
        - name: Stop
          ansible.builtin.import_role:
            name: genie_chat
            tasks_from: stop

        - name: Back up
          ansible.builtin.import_role:
            name: genie_chat
            tasks_from: backup
      rescue:
        - name: Go on, so that the source is started again
          ansible.builtin.meta: noop

- name: Restore it on the target
  hosts: "{{ genie_chat_to | default('marquees[0]') }}"
  gather_facts: false
  ignore_unreachable: true
  tasks:
    - name: Fill
      when: hostvars[genie_chat_from].genie_chat_saved.facts is defined
      block:
        - name: Restore and verify
          ansible.builtin.import_role:
            name: genie_chat
            tasks_from: restore
          vars:
            genie_chat_restore_parts: [fill]
            genie_chat_snapshot: "{{ hostvars[genie_chat_from].genie_chat_saved.facts.snapshot | default('') }}"

        - name: Note whether it was verified
          ansible.builtin.set_fact:
            genie_chat_moved: "{{ genie_chat_verified.verified | default(false) }}"
      rescue:
        - name: Go on, so that the source is started again
          ansible.builtin.meta: noop

- name: Start the target if its data is verified, and else the source
  hosts: "{{ genie_chat_from | default('marquees[0]') }},{{ genie_chat_to | default('marquees[0]') }}"
  gather_facts: false
  vars:
    moved: "{{ hostvars[genie_chat_to].genie_chat_moved | default(false) }}"
  tasks:
    - name: Leave the other one alone
      ansible.builtin.meta: end_host
      when: inventory_hostname != (genie_chat_to if moved else genie_chat_from)

    - name: Mark the volume complete
      ansible.builtin.include_role:
        name: genie_chat
        tasks_from: restore
      vars:
        genie_chat_restore_parts: [seal]
      when: moved

    - name: Deploy
      ansible.builtin.import_role:
        name: genie_chat

    - name: Say that it did not move
      ansible.builtin.fail:
        msg: The move failed before its data was verified, and the source runs again.
      when: not moved
