"""Limits on input, so that a short line cannot ask for unbounded time or memory."""

MAX_NESTING = 1_000
MAX_VARIABLES = 500
MAX_DEGREE = 1_000_000
MAX_TERMS = 1_000_000
MAX_DIGITS = 100_000
# Machine words that the products and powers in one formula may handle: about a second's work.
MAX_WORK = 300_000_000
