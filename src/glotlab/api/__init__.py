"""The public Python functions, a module each. The commands are thin over the same code."""
