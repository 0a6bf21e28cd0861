"""The CPU back end: whole operations in NumPy."""
