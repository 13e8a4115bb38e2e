"""MaskablePPO with a warm start, against a pool of opponents."""
