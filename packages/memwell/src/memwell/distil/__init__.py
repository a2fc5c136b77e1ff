"""Facts from what the user said, and how they relate, with no storage and no LLM."""
