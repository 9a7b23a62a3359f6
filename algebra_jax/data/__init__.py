"""From a task to padded NumPy batches, made ahead of the device. Nothing here imports JAX."""
