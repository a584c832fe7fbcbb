"""Where a Genie may go: private addresses, and allow-lists."""
