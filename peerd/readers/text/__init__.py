"""Delimited text: chunked reading, separator detection, titles and basket lines."""
