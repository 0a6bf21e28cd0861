"""The CUDA back end, through CuPy."""
