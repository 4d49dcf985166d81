"""The MCP server. Only `provenloop mcp` imports it, since the SDK takes a second to load."""
