"""Prefix scans: of a flat array, along an axis, and within segments."""
