"""The outside services that the lab scripts or stands up."""
