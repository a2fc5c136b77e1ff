"""One recall, from the query to the hits.

Three terms are used throughout. An entry is a stored turn or note, and `n` is its number in the
store. A slot is an entry's row in the index, which is in RAM. A term is a hashed word stem.
"""
