"""What an Agent is made of: its settings, skills, MCP servers and provider."""
