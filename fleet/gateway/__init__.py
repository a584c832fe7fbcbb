"""What a Marquee's gateway is told. The gateway itself is in runtime/edge/gateway."""
