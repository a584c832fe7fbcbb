"""User actions, the RQ jobs that carry them out, and the bridge to Ansible."""
