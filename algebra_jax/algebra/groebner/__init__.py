"""Exact algorithms for reduced Gröbner bases in lex order."""
