"""Shows a round's levels as they are decided, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from peerd.protocols.core.messages import Progress

_CLEAR_LINE = "\r\033[K"


@contextmanager
def round_progress() -> Iterator[Callable[[Progress], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return

    def show(progress: Progress) -> None:
        line = f"Level {progress.level}: {progress.frequent:,} frequent of {progress.candidates:,} candidates"
        click.echo(_CLEAR_LINE + line, nl=False, err=True)

    try:
        yield show
    finally:
        click.echo(_CLEAR_LINE, nl=False, err=True)
