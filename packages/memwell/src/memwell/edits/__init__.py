"""Changing stored text: cutting words out for good, or hiding them from reads."""
