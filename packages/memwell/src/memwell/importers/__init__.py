"""Reading chat logs and exports from files."""
