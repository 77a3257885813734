"""The public Python functions, which `glotlab/__init__.py` exports and the commands call."""
