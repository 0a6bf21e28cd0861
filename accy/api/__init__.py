"""The public functions: NumPy's conventions, checks and messages."""
