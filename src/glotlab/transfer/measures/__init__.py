"""How good held-out predictions are: accuracy, ranking quality, and their bootstrap intervals."""
