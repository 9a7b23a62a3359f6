"""Exact algorithms for f = g(h_0, h_1, ...) over Q."""
