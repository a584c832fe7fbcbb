---
- name: Start a container that runs the provider's login and then ends
  marquee_script:
    name: start-login.sh
    arguments:
      - "{{ marquee_login_name }}"
      - "{{ marquee_root_domain }}"
      - "{{ marquee_login_image }}"
      - "{{ marquee_login_runtime_image }}"
      - "{{ marquee_login_recipe }}"
