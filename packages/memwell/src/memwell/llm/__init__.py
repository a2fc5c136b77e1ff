"""The optional LLM. It works in the background, and only what a turn supports is kept."""
