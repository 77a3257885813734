"""`glotlab upgrade`. All that glotlab knows of earlier releases is in this package and in resources/upgrade."""
