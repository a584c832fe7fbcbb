---
- name: Pass the gate and claim the project
  ansible.builtin.import_tasks: gate.yml
  tags: [always, gate]

- name: Render
  ansible.builtin.import_tasks: render.yml
  tags: [render, stage-files, docker-auth] # each adds to the folder of the one before

- name: Stage files
  ansible.builtin.import_tasks: stage-files.yml
  tags: [stage-files, docker-auth]

- name: Send registry credentials
  ansible.builtin.import_tasks: docker-auth.yml
  tags: [docker-auth]

- name: Bring the project up
  ansible.builtin.import_tasks: compose-up-force-recreate.yml
  tags: [compose-up]

- name: Join Traefik
  ansible.builtin.import_tasks: traefik-join.yml
  tags: [traefik-join]

- name: Wait for health
  ansible.builtin.import_tasks: health-wait.yml
  tags: [health-wait]
