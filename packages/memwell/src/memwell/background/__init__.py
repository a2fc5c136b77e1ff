"""Work that follows a write. What is left to do is kept in the store, so a crash loses none."""
