"""Advice for running out of memory, which depends on the step that did."""

from collections.abc import Iterator
from contextlib import contextmanager

SMALLER_ANSWER = "Raise --min-support or --min-count, or pass a lower --max-len."


@contextmanager
def memory_advice(advice: str) -> Iterator[None]:
    """Adds a note to a `MemoryError`. Python's traceback shows it, and so does the command."""
    try:
        yield
    except MemoryError as error:
        error.add_note(advice)
        raise
