"""The `glotlab` command: thin over the functions that the Python interface and the stages call too."""
