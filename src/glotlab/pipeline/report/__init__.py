"""Read a finished study back for the report, and write its figures."""
