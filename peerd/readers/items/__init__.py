"""Items' names: cleaning them, noticing misspellings, aliases and product tables."""
