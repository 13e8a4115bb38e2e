"""Kernels that players and learners share: distinct choices, rollouts, and the odds of winning."""
