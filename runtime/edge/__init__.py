"""What runs beside the Genies, once for each Marquee."""
