"""A module for each input format, and the table of them."""
