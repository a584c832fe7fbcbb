"""The RQ jobs that carry out what users asked for."""
