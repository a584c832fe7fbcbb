---
# For hand runs of backup.yml, restore.yml and move.yml: -e genie_chat_backups_file=backups.yml
# It holds secrets, and never reaches a Marquee. `ansible-vault encrypt` works on the whole file.

# Each Genie gets a restic repository below this, named after its id.
repository: ~/genies/backups
# Keep a copy of it elsewhere. Without it no backup opens.
password: ""

# repository: s3:https://s3.example.com/bucket/genies
# env:
#   AWS_ACCESS_KEY_ID: ""
#   AWS_SECRET_ACCESS_KEY: ""
