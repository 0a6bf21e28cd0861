"""Turns the sweeps' JSON into tables and plots."""
