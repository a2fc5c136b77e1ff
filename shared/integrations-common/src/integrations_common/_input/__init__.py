"""Checking and redacting text before any backend sees it."""
