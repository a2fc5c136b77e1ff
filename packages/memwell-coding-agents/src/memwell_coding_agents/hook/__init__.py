"""Answering one event of a host."""
