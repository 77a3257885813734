"""Facts about languages: their names, codes, lineage, location and typology."""
