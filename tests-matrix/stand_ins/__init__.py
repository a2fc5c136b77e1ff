"""Loopback stand-ins for hosted services and LLMs, shared by the tests of all packages."""
