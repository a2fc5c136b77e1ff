"""Memory as tools for an MCP client."""
