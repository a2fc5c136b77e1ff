"""TDAM's gateway routes, so that its clients work unchanged. `/health` is in `status`."""
