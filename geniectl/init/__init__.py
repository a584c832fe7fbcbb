"""`geniectl init`: from a bare server to a Genie."""
