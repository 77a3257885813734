"""What is known of any language beforehand: its names, codes, lineage, place and typology."""
