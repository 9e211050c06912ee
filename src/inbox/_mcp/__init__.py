"""The MCP server. Importing `server` needs the [mcp] extra."""
