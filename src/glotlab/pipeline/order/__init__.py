"""The work of the word-order stages: they read the files under `data/`, call the study, and write its results."""
