"""A memwell server as a backend, and the JSON that it and its client exchange."""
