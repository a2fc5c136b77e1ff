"""Adding the hook to a host's settings, and taking it out."""
