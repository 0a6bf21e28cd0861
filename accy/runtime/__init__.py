"""Finds devices, plans a primitive for one of them, and executes it."""
