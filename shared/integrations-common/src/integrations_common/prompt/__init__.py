"""Turning memories into the block of text that goes into a prompt."""
