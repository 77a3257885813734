"""The fast random forest for designs of 0s and 1s."""
