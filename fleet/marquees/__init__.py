"""The Docker hosts: their settings, SSH keys, images, funding and health."""
