"""The certificates of a Marquee, and where they come from."""
