"""The web panel. Views parse and present; the work is in jobs/actions."""
