"""One recall, from the query to the hits."""
