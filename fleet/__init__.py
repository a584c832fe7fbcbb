"""The domain. It knows nothing of Flask, RQ or Ansible."""
