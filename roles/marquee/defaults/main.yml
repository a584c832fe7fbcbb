---
marquee_https_port: 443
marquee_listen_address: ""
marquee_firewall: true
marquee_private_allow: []
marquee_docker_repository: ""
marquee_installation: hand
marquee_id: ""
marquee_gateway_key_hash: ""
marquee_others: []
marquee_panel_upstream: ""
marquee_panel_secret_file: ""

marquee_tls: own
marquee_certificate_file: ""
marquee_key_file: ""
marquee_acme_directory: ""
marquee_acme_email: ""
marquee_acme_ca_file: ""
marquee_eab_kid: ""
marquee_eab_key_file: ""
marquee_acme_dns_url: ""
marquee_acme_dns_account_file: ""
marquee_dns_resolver: ""

marquee_traefik_image: traefik:v3.7.20
marquee_image_archives: []
marquee_image_providers: []
marquee_update_images: true
marquee_image_repository: ""
marquee_registries_file: ""
marquee_pinned_images: {}

marquee_prune_after_seconds: 3600
marquee_secrets_file: ""
marquee_suspects: {}
marquee_paused: []
marquee_restart_traefik: false
