"""Programs that are sent to a Marquee and run there. They use the standard library alone."""
