"""Playguard's decisions. The code that acts on them is in jobs/playguard."""
