"""Files, frames and databases, read into baskets."""
