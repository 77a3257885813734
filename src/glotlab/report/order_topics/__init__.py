"""A file for each topic of the word-order study, with its `TOPICS` and its rows in the `comparison` with the paper."""
