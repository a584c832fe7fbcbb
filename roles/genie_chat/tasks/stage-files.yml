---
- name: Send the prompt, skills and mounted files
  genie_stage:
    file: "{{ genie_chat_file }}"
    recovery: "{{ genie_chat_job.recovery | default(false) }}"
  register: genie_chat_staged

- name: Make the new folder the one to deploy
  genie_shell:
    arguments: "{{ genie_chat_staged.not_downloaded }}"
    script: |
      cd "$folder"
      live=$(cat live 2>/dev/null || echo none)
      for name in "$@"; do
        cp -p "deploys/$live/genie/files/$name" "deploys/$run/genie/files/" 2>/dev/null ||
          refuse download "Could not download $name, and there is no earlier copy."
      done
      echo "$run" >staged
      find deploys -mindepth 1 -maxdepth 1 ! -name "$run" ! -name "$live" -exec rm -rf {} +
      rm -rf docker
