"""Changes that both user actions and background jobs make."""
