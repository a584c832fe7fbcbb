---
- name: Check the host
  ansible.builtin.import_tasks: requirements.yml

- name: Choose the Genies' subnets
  ansible.builtin.import_tasks: subnets.yml

- name: Send the images that differ
  marquee_image:
    archive: "{{ item }}"
    installation: "{{ marquee_installation }}"
  loop: "{{ marquee_image_archives }}"

- name: Run Traefik
  ansible.builtin.import_tasks: traefik.yml
