"""Text files as lines and fields: separators, titles and basket lines."""
