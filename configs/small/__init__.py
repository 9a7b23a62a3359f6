"""Experiments that are small enough for a CPU. docs/results.md has their figures."""
