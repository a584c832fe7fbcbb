"""Tasks: a prompt that is handed to an Agent, with a conversation of its own and a result."""
