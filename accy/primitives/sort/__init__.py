"""Stable radix sorts."""
