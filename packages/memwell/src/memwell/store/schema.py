"""The bits of `entries.todo`, which say what background work an entry still waits for."""

EMBED = 1  # it needs vectors
DISTIL = 2  # its facts are not yet found and settled
REFINE = 4  # the LLM has not checked its facts
SUMMARISE = 8  # the LLM's titles and compactions may not cover it
REREAD = 16  # it may be in another language, and the multilingual model has not read it
