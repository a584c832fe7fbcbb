---
argument_specs:
  main:
    short_description: Give a Docker host Traefik, a certificate and the runtime images
    options:
      marquee_root_domain:
        type: str
        required: true
        description: Genies are served at NAME.<root domain>.
      marquee_certificate_file:
        type: path
        required: true
        description: A certificate chain for *.<root domain>, in PEM.
      marquee_key_file:
        type: path
        required: true
        description: That certificate's private key, in PEM.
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
      marquee_traefik_image:
        type: str
        description: Pulled, unless one of the archives holds it.
      marquee_installation: &installation
        type: str
        description: Set by the panel's jobs, to say whose images and containers these are.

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
    short_description: Start Traefik, attach it to every Genie, and unpause containers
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
        description: The JSON that runtime/login.py takes.
