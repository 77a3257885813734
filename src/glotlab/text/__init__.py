"""From users' files to clean sentences, splits, tokens and vocabulary measures."""
