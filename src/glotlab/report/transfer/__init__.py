"""The transfer chapter of the report."""
