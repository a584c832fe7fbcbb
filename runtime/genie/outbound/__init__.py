"""The Genie's ways out: to its Marquee's gateway, and to remote MCP servers."""
