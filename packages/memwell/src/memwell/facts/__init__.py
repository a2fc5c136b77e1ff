"""Finding the lasting statements in turns, and how they bear on each other."""
