"""Who may do what, and how secrets are encrypted and kept out of logs."""
