"""The figures, the tables and the page that present a run."""
