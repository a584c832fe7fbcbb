---
argument_specs:
  main:
    short_description: Deploy a Genie and wait until it answers
    options:
      genie_chat_file: &file
        type: path
        description: The Genie file, as in inventory/genie.example.yml.
      genie_chat_settings: &settings
        type: dict
        no_log: true
        description: >-
          Keys of a Genie file, as a variable. Ansible templates it, so it can take secrets from
          vaulted variables. It wins over the file, and can replace it.
      genie_chat_recreate:
        type: bool
        description: Replace the container even if nothing has changed.
      genie_chat_compose_overrides:
        type: dict
        description: Keys of a Compose service to merge into the Genie's, such as shm_size or volumes.
      genie_chat_job: &job
        type: dict
        description: Set by the panel's jobs, to say whose project this is. Leave it out by hand.
      genie_chat_start_empty:
        type: bool
        description: Go on although its data volume is gone or replaced. This takes genie_chat_confirm.
      genie_chat_confirm: &confirm
        type: raw
        description: The Agent's name, typed out.
      genie_chat_probe_address:
        type: str
        description: Where the health wait connects, if the Genie's name does not resolve here.
      genie_chat_root_docker:
        type: bool
        description: Give the Genie the full Docker socket. This makes it root on the Marquee.
      genie_chat_ca_file:
        type: str
        description: The authority of the Marquee's certificate, if it is not a public one.

  stop:
    short_description: Remove a Genie's container and keep its data
    options:
      genie_chat_file: *file
      genie_chat_settings: *settings
      genie_chat_job: *job
      genie_chat_forget_credentials:
        type: bool
        description: Also remove the provider's credentials from the data volume.

  purge:
    short_description: Remove a Genie and delete its data
    options:
      genie_chat_file: *file
      genie_chat_settings: *settings
      genie_chat_job: *job
      genie_chat_confirm: *confirm

  reap:
    short_description: Remove an orphan and delete its data. Only the reaper runs this.
    options:
      genie_chat_file: *file
      genie_chat_settings: *settings
      genie_chat_job: *job

  backup:
    short_description: Save a snapshot of a Genie's data volume
    options:
      genie_chat_file: *file
      genie_chat_settings: *settings
      genie_chat_job: *job
      genie_chat_backups_file: &backups
        type: path
        description: Where the repositories are, as in inventory/backups.example.yml.
      genie_chat_backups_settings: &backups_settings
        type: dict
        no_log: true
        description: Keys of that file, as a variable. It wins over the file, and can replace it.

  restore:
    short_description: Put a snapshot on a Marquee where the Agent has no data
    options:
      genie_chat_file: *file
      genie_chat_settings: *settings
      genie_chat_job: *job
      genie_chat_backups_file: *backups
      genie_chat_backups_settings: *backups_settings
      genie_chat_snapshot:
        type: str
        description: The beginning of its id. Empty means the newest.
      genie_chat_restore_parts:
        type: list
        elements: str
        description: A move runs `check` and `image`, then `fill`, then `seal`, at different moments.
