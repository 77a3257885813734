"""The Pico transformer and its trainer, which need only torch, NumPy, tokenizers and safetensors."""
