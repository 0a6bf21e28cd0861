"""Reductions and scans over segments, and the offsets and ids that mark those."""
