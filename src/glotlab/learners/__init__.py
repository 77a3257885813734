"""The language models that are trained on each word order, behind one protocol and one registry."""
