"""Sorting, and what is built on order: selecting, searching and counting."""
