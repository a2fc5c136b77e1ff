"""Backends that are reached over a network. Each is imported only when its URL is used."""
