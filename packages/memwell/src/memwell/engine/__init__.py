"""The engine as a `Backend`: writes, deletion, export and health."""
