"""Run a playbook for a job."""
