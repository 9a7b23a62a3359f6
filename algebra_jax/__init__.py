"""Transformers for computer algebra, with exactly checked answers."""

__version__ = "0.1.0"
