"""Beam search and sampling: pure functions of a step function, for use under `jit`."""
