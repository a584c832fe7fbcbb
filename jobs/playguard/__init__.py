"""The scheduled reconciler. Its decisions are in fleet/healing."""
