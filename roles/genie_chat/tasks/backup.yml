---
- name: Read the Genie file
  genie_gate:
    operation: copy
    file: "{{ genie_chat_file }}"
    job: "{{ genie_chat_job }}"
    marquee: "{{ genie_chat_marquee }}"
  tags: [always, gate]

- name: Find out which data volume this is
  genie_volume:
    state: identified
  register: genie_chat_volume
  tags: [backup]

- name: Freeze the Genie and save its data volume
  genie_snapshot:
    state: saved
    store: "{{ genie_chat_backups_file }}"
    volume_mark: "{{ genie_chat_volume.facts.volume_mark }}"
    filing:
      marquee: "{{ genie_chat_job.marquee | default(inventory_hostname) }}"
      marquee_id: "{{ genie_chat_job.marquee_id | default('') }}"
      volume: "{{ genie_chat_volume.facts.volume }}"
      by_teammate: "{{ genie_chat_job.by_teammate | default(false) }}"
    known_volumes: "{{ genie_chat_job.known_volumes | default({}) }}"
  register: genie_chat_saved
  tags: [backup]
