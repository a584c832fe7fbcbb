---
marquee_https_port: 443
marquee_listen_address: ""
marquee_image_archives: []
marquee_traefik_image: traefik:v3.7.1
marquee_edge_dir: "{{ marquee_home.stdout_lines[-1] }}/.genie-fleet/edge"
marquee_installation: hand
marquee_prune_after_seconds: 3600
marquee_secrets_file: ""
marquee_suspects: {}
marquee_paused: []
marquee_restart_traefik: false
