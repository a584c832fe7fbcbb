---
- name: Write the routes that are missing or out of date
  marquee_script:
    name: write-routes.sh
