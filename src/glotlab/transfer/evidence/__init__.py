"""What is known about any language before a score is seen. `registry` lists the sources of that evidence."""
