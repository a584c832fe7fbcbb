"""fleet.yml: the whole fleet's config as one file."""
