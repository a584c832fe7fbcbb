---
- name: Send the prompt, skills and mounted files
  genie_stage:
    file: "{{ genie_chat_file }}"
    recovery: "{{ genie_chat_job.recovery | default(false) }}"
    # Run only for the files that could not be downloaded.
    use_last_copies: |
      cd "$folder"
      live=$(cat live 2>/dev/null || echo none)
      for name in "$@"; do
        cp -p "deploys/$live/genie/files/$name" "deploys/$run/genie/files/" 2>/dev/null || {
          rm -rf "deploys/$run"
          refuse download "Could not download $name, and there is no earlier copy."
        }
      done
