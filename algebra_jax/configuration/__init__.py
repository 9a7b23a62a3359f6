"""Typed settings, and the edge at which ml_collections configs become them. No JAX."""
