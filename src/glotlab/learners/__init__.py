"""The language models that learn a variant, behind one protocol and one registry."""
