"""The CPU engine: what `definition.py` computes, with its gradients, as vectorised Numba kernels that need no torch."""
