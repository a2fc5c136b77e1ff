"""Memory for a team of agents: exact within a run, recalled across runs."""
