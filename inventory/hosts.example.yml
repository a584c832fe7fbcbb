---
# An inventory for hand runs. Copy it, and see docs/hand-runs.md.
marquees:
  hosts:
    mq1:
      ansible_host: 203.0.113.10
      ansible_user: deploy  # provision.yml uses sudo, with no password
      # ansible_ssh_private_key_file: ~/.ssh/marquee

      # Genies are served at NAME.<root domain>. Point a wildcard record at the host.
      marquee_root_domain: genies.example.com
      # marquee_https_port: 443

      # For provision.yml. Let's Encrypt gives each Genie a certificate:
      marquee_tls: per-name
      # or bring your own for *.<root domain>:
      # marquee_tls: own
      # marquee_certificate_file: ~/genies/wildcard.pem
      # marquee_key_file: ~/genies/wildcard.key
      # or order a wildcard. The run prints the CNAME to create; then run order.yml.
      # marquee_tls: wildcard
      # marquee_acme_dns_url: https://auth.example.com
      # marquee_acme_dns_account_file: ~/genies/acme-dns.json  # made if it does not exist
      # marquee_eab_kid: KID
      # marquee_eab_key_file: ~/genies/eab.key

      # These images are built on the host, unless an archive from `geniectl build-image` has them.
      marquee_image_providers: [claude-code]
      # marquee_image_archives: [~/.local/share/genie-fleet/images/claude-code.tar]

      # The health wait verifies TLS. Name the authority if it is not a public one,
      # and the address if the domain does not resolve from where Ansible runs.
      # marquee_ca_file: ~/genies/ca.pem
      # marquee_probe_address: 203.0.113.10

      # Genies reach neither the host nor a private network, except for these.
      # marquee_private_allow: ["git.internal:22", 10.1.0.0/16]

      # HTTP 402 from this URL refuses deploys and purges. An outage of it changes nothing.
      # marquee_funding_url: https://billing.example.com/marquees/mq1
