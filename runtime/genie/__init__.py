"""What runs inside a Genie's container."""
