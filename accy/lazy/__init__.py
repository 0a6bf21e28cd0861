"""Lazy arrays, on which plain Python builds a program, and the trace that then runs it."""
