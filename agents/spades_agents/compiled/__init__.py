"""Kernels that players and learners share: distinct choices, and rollouts."""
