"""The Pico transformer and its trainer, which need only torch, NumPy, Numba, tokenizers and safetensors."""
