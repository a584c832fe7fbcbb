---
- name: Start a container that runs the provider's login and then ends
  marquee_script:
    name: start-login.sh
    inputs:
      name: "{{ marquee_login_name }}"
      root_domain: "{{ marquee_root_domain }}"
      image: "{{ marquee_login_image }}"
      runtime_image: "{{ marquee_login_runtime_image }}"
      recipe: "{{ marquee_login_recipe }}"
