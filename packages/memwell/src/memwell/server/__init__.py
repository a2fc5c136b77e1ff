"""The engine over HTTP. It needs the extra `server`."""
