"""The work store, which keeps finished units of work so that none is computed twice."""
