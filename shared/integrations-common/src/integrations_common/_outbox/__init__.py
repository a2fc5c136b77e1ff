"""The local file in which writes wait for a backend, and their delivery."""
