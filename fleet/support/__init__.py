"""Plumbing that belongs to no one feature."""
