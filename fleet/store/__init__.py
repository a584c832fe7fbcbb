"""Records and their SQL. Columns named sealed_* hold what fleet.keys encrypted."""
