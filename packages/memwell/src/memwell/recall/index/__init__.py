"""One user's entries in RAM, and the stored keywords and vectors that they are loaded from."""
