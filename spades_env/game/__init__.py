"""One game for Python callers: its state, views of it, typed input and words."""
