"""What a prompt block shows beside the hits: updates, the rest of an exchange, a second hop."""
