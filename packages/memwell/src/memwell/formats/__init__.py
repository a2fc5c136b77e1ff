"""The files that `memwell import` reads and `memwell export` writes."""
