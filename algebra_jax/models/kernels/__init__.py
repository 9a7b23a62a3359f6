"""Faster ways to the same results. The tests compare each kernel with the plain layer."""
