"""Executors: this machine's worker processes, Dask and SLURM."""
