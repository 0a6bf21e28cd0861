"""Permutations of axes."""
