---
argument_specs:
  main:
    short_description: Give a host Docker, the firewall rule, the runtime images, the gateway, Traefik and a certificate
    options:
      marquee_root_domain:
        type: str
        required: true
        description: Genies are served at NAME.<root domain>.
      marquee_tls:
        type: str
        choices: [own, wildcard, per-name]
        description: Where the certificate comes from.
      marquee_certificate_file:
        type: str
        description: For `own`, a certificate chain for *.<root domain>, in PEM.
      marquee_key_file:
        type: str
        description: That certificate's private key, in PEM.
      marquee_acme_directory:
        type: str
        description: By default ZeroSSL for `wildcard`, and Let's Encrypt for `per-name`.
      marquee_acme_email:
        type: str
        description: The ACME account's contact.
      marquee_acme_ca_file:
        type: str
        description: The authority of the directory's own certificate, if it is not a public one.
      marquee_eab_kid:
        type: str
        description: The id of the external account binding's key.
      marquee_eab_key_file:
        type: str
        description: That key, as it was issued.
      marquee_acme_dns_url:
        type: str
        description: For `wildcard`, the acme-dns server.
      marquee_acme_dns_account_file:
        type: str
        description: Its account, as JSON. If the file does not exist, one is registered and saved there.
      marquee_dns_resolver:
        type: str
        description: Whom to ask for the CNAME and the challenge, as ADDRESS or ADDRESS:PORT.
      marquee_panel_upstream:
        type: str
        description: A URL for Traefik to serve at panel.<root domain>.
      marquee_panel_secret_file:
        type: str
        description: Set by the panel's jobs. Traefik shows this to the panel, to prove that it is the proxy.
      marquee_docker_repository:
        type: str
        description: The URL of Docker's own apt repository. It is added if the host has no Compose v2.
      marquee_firewall:
        type: bool
        description: Keep Genies from the host itself, and from private and link-local networks. This needs sudo.
      marquee_private_allow:
        type: list
        elements: str
        description: What they may reach all the same, each a network, an address or a name, with or without :PORT.
      marquee_gateway_key_hash:
        type: str
        description: Set by the panel's jobs. With that key, the panel collects spend from the gateway.
      marquee_https_port:
        type: int
        description: The port that Traefik publishes.
      marquee_listen_address:
        type: str
        description: The IPv4 address that Traefik publishes on. Empty means all.
      marquee_image_archives:
        type: list
        elements: path
        description: Archives from `docker save`, sent when the Marquee's image ids differ.
      marquee_image_providers:
        type: list
        elements: str
        description: Providers whose images no archive holds. They are pulled, or built on the Marquee.
      marquee_update_images:
        type: bool
        description: Also pull or build those that the host has already. An archive is sent regardless.
      marquee_image_repository:
        type: str
        description: Where to pull them from, as REPOSITORY:PROVIDER-latest. Empty means build.
      marquee_registries_file:
        type: str
        description: A JSON list of registry logins for that pull, each with host, username and password.
      marquee_pinned_images:
        type: dict
        description: Provider and image id. That image is put back, and is not updated.
      marquee_traefik_image:
        type: str
        description: Pulled, unless one of the archives holds it.
      marquee_id:
        type: str
        description: Set by the panel's jobs, to mark the host as this Marquee's.
      marquee_others:
        type: list
        elements: str
        description: Set by the panel's jobs. Its other Marquees, as ID=NAME, whose hosts are refused.
      marquee_installation: &installation
        type: str
        description: Set by the panel's jobs, to say whose images and containers these are.

  check:
    short_description: Report what the host has and lacks, in the outcome file
    options: {}
  order:
    short_description: Check the CNAME, and have Traefik order the certificates that it lacks
    options: {}
  inspect:
    short_description: Report on Docker, Traefik and the Genies, in the outcome file
    options:
      marquee_suspects:
        type: dict
        description: The chats to look at closely, as chat id and host name.
      marquee_secrets_file:
        type: str
        description: A JSON list of what to redact from their log lines.

  maintain:
    short_description: Remove long-stopped containers and replaced images
    options:
      marquee_installation: *installation
      marquee_prune_after_seconds:
        type: float
        description: How long a container must have been stopped.

  repair:
    short_description: Start Traefik and the gateway, route every Genie, and unpause containers
    options:
      marquee_paused:
        type: list
        elements: str
        description: The containers to unpause.
      marquee_restart_traefik:
        type: bool
        description: Recreate Traefik even if it runs.

  login:
    short_description: Start the short-lived container of an OAuth login. Only the panel runs this.
    options:
      marquee_login_name:
        type: str
        required: true
        description: The subdomain that it answers at.
      marquee_login_image:
        type: str
        required: true
        description: The Agent's image.
      marquee_login_runtime_image:
        type: str
        required: true
        description: Used if the host lacks the Agent's image.
      marquee_login_recipe:
        type: str
        required: true
        description: The JSON that runtime/genie/login.py takes.
