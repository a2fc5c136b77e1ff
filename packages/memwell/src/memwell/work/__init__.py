"""Background work: what is left to do is derived from the store, so a crash loses none."""
