"""Tasks: all that the rest of the pipeline knows about algebra. Nothing here imports JAX."""
