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
