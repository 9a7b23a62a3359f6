"""Exact mathematics on python-flint. Nothing here imports JAX."""
