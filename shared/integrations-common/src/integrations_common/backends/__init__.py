"""The registry, and the backends that are reached over a network, each imported when used."""
