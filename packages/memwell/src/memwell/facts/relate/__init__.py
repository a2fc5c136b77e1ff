"""Deciding whether a new statement repeats or ends an older one."""
