"""What users read that takes more than one SQL query."""
