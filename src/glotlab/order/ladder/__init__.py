"""The scale ladder: the same questions, asked again of more text and larger models."""
