"""The few generic kernels: for each, its schedules, its stages, and its form in NumPy."""
