"""Choosing the words of a turn that state a fact."""
