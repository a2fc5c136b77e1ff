"""The fitted weights that turn signals into an order and a score."""
