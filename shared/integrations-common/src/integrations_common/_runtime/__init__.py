"""Plumbing: threads, fork and exit, the circuit breaker, logging, SQLite and HTTP."""
