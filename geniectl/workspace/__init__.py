"""Work inside a Genie, over a WebSocket to its own address or through its Marquee's Docker."""
