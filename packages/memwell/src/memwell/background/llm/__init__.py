"""The optional LLM, which checks facts and writes titles and summaries."""
