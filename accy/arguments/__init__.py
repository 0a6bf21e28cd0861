"""Checks what users pass, and decides where a call runs. It knows no operation."""
