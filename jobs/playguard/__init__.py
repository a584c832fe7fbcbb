"""The scheduled reconciler. Its decisions are in fleet/recovery.py and fleet/reaping.py."""
