"""Scans and segment reductions of data that is in chunks, between which only totals pass."""
