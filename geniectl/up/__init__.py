"""What `geniectl up` needs: a supervisor, and a private Postgres and Redis."""
