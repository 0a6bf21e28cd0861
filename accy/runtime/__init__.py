"""Finds devices, and turns a problem into a plan for one of them."""
