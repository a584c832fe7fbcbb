---
marquee_https_port: 443
marquee_listen_address: ""
marquee_image_archives: []
marquee_traefik_image: traefik:v3.7.1
marquee_edge_dir: "{{ marquee_home.stdout_lines[-1] }}/.genie-fleet/edge"
