"""Tasks and asks: turns that are accepted once, and leave their record on the data volume."""
