"""The home and the workspace: what is set up in them, and what is mended."""
