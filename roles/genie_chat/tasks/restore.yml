---
- name: Read the Genie file
  genie_gate:
    operation: copy
    file: "{{ genie_chat_file }}"
    job: "{{ genie_chat_job }}"
    marquee: "{{ genie_chat_marquee }}"
  tags: [always, gate]

# Filling checks this again, so leaving the part out overwrites nothing.
- name: Refuse a Marquee on which the Agent has data
  genie_volume:
    state: vacant
  when: "'check' in genie_chat_restore_parts"
  tags: [gate]

- name: Refuse a Marquee on which a moved Genie could not start
  genie_image:
    state: present
  when: "'image' in genie_chat_restore_parts"
  tags: [gate]

- name: Restore
  when: "'fill' in genie_chat_restore_parts"
  block:
    - name: Find the snapshot
      genie_snapshot:
        state: found
        store: "{{ genie_chat_backups_file }}"
        repository: "{{ genie_chat_job.repository | default('') }}"
        snapshot: "{{ genie_chat_snapshot }}"
      register: genie_chat_found
      tags: [restore]

    - name: Mark the volume incomplete, and fill it
      genie_snapshot:
        state: restored
        store: "{{ genie_chat_backups_file }}"
        repository: "{{ genie_chat_job.repository | default('') }}"
        snapshot: "{{ genie_chat_found.facts.snapshot }}"
        size_mb: "{{ genie_chat_found.facts.mb }}"
      tags: [restore]

    - name: Compare the volume with the snapshot
      genie_snapshot:
        state: verified
        store: "{{ genie_chat_backups_file }}"
        repository: "{{ genie_chat_job.repository | default('') }}"
        snapshot: "{{ genie_chat_found.facts.snapshot }}"
        size_mb: "{{ genie_chat_found.facts.mb }}"
      register: genie_chat_verified
      tags: [verify]

- name: Mark the volume complete
  genie_volume:
    state: complete
  when: "'seal' in genie_chat_restore_parts and not ansible_check_mode"
  tags: [verify]
