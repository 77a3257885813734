"""The word-order chapter of the report."""
