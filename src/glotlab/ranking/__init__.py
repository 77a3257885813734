"""The model behind `glotlab rank`, with its intervals and its reasons."""
