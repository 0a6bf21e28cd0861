"""Reductions and scans within segments of the rows."""
