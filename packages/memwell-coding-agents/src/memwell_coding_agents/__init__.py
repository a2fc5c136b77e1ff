"""Long-term memory for coding agents, through the command `memwell-hook`."""
