---
# One Genie, for hand runs: -e genie_chat_file=my-genie.yml
# Ansible never templates this file, so every value is taken as typed.
# It holds secrets. `ansible-vault encrypt` works on the whole file. To take single keys from
# vaulted variables, leave them out here and set them in genie_chat_settings.

# The volumes are named after this id, so it must never change. Make one with `uuidgen`.
id: REPLACE-WITH-A-UUID
name: reviewer
provider: claude-code  # see docs/providers.md
# 0 to 249. It fixes the address: 0 is aladdin.<root domain>, 1 is jafar, 2 is genie.
slot: 0

api_key: ""
# What the Genie's page and API ask for: 16 characters or more.
password: ""

prompt: |
  You review pull requests.
# Paths are relative to this file.
# prompt_file: prompt.md
# skills:
#   - path: skills/review  # a SKILL.md, or a folder or zip with one
# files:
#   - path: notes.txt
#   - url: https://example.com/style-guide.md
#     name: style.md
# env:
#   TZ: Europe/Berlin

# In place of the API key: a CLI's credential file, which is then this Genie's alone.
# auth: oauth
# login_file: credentials.json

# mcp_servers:
#   wiki:
#     url: https://wiki.example.com/mcp
#     headers: {Authorization: Bearer TOKEN}
# github_token: ""
# git_name: Reviewer
# git_email: reviewer@example.com
# git_url: https://git.example.com/team/app.git
# git_token: ""
# deploy_key: ""  # the private half, for a git_url such as git@git.example.com:team/app.git
# packages: [libpq-dev]
# setup: |
#   npm ci

# model: claude-sonnet-5-5
# model_url: https://models.example.com
# approval: ask  # or unattended
# cpus: 2
# memory_mb: 4096
# processes: 1024

# budget_usd: 200  # for a month
# prices:  # for a million tokens, of a model that genai-prices lacks
#   our-model: {input: 2, output: 10}
# allowed_hosts: ["@npm", docs.example.com]

# An image built FROM the runtime image, and the login that pulls it.
# image: registry.example.com/team/genie:1
# registries:
#   - host: registry.example.com
#     username: team
#     password: ""
