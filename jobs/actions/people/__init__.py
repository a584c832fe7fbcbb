"""Users, their ways in, their tokens, and which Agents they share."""
