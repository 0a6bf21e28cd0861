"""Arithmetic as a value: traced from NumPy, and then evaluated, or printed for a GPU."""
