"""Fixtures and conformance suites for backends and adapters. They need the extra `testing`."""
