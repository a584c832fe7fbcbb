---
# An inventory for hand runs. Copy it, and see docs/hand-runs.md.
marquees:
  hosts:
    mq1:
      ansible_host: 203.0.113.10
      ansible_user: deploy  # needs the docker group, not root
      # ansible_ssh_private_key_file: ~/.ssh/marquee

      # Genies are served at NAME.<root domain>. Point a wildcard record at the host.
      marquee_root_domain: genies.example.com
      # marquee_https_port: 443

      # For provision.yml: a certificate for *.<root domain>, and the images to send.
      marquee_certificate_file: ~/genies/wildcard.pem
      marquee_key_file: ~/genies/wildcard.key
      marquee_image_archives:
        - ~/.local/share/genie-fleet/images/claude-code.tar  # from `geniectl build-image`

      # The health wait verifies TLS. Name the authority if it is not a public one,
      # and the address if the domain does not resolve from where Ansible runs.
      # marquee_ca_file: ~/genies/ca.pem
      # marquee_probe_address: 203.0.113.10

      # HTTP 402 from this URL refuses deploys and purges. An outage of it changes nothing.
      # marquee_funding_url: https://billing.example.com/marquees/mq1
