"""Reads files, data frames and databases into baskets."""
