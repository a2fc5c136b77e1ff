"""What every backend and every caller agree on: the `Backend`, values, errors and limits."""
