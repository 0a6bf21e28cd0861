"""Segment reductions, and the passes over offsets and ids that lead to them."""
