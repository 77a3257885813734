"""The word-order study: perturbations, the grid of models, surprisal, curves and their analysis."""
