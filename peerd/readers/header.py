"""Finds a table's header below any title, and its columns by name."""

from peerd.readers.names import clean


def fold(name: str) -> str:
    """Column names match whatever their case or the blanks around and between their words."""
    return " ".join(clean(name).casefold().split())
