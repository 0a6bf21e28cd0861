"""What every operation is declared with, and built from."""
