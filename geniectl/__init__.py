"""The command line. It parses and presents; the work is in jobs/actions."""
