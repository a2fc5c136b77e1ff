"""The numbers that say how well an entry matches a query."""
