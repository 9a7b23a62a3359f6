"""Beam GRPO, from section 2.3 of the decomposition paper. Start with `step.py`."""
