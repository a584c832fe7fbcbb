"""What a deploy reads and writes, and how its failures are classified."""
