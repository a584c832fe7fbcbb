"""One running Genie: its names, the checks before it starts, and how it is asked."""
