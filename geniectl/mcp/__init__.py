"""`geniectl mcp`: the API's harmless operations, as tools for an assistant."""
