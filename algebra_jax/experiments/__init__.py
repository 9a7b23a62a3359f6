"""Many runs as one experiment: sweeping, submitting to Slurm, and reporting."""
