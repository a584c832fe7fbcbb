"""`genie gateway`: it holds the Genies' keys, counts their spend and keeps their allow-lists.

One runs per Marquee, and needs no control plane. docs/architecture.md says how its parts fit.
"""
