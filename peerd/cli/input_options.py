"""The options that say how to read inputs, and the reading itself."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from peerd.cli.option_groups import option_group
from peerd.errors import InputError
from peerd.mining.baskets import Baskets
from peerd.readers.formats.registry import FILE_FORMATS
from peerd.readers.items.spelling import spelling_warnings
from peerd.readers.options import DATE_ORDERS, LAYOUTS, ReadOptions
from peerd.readers.read import read, sites_of
from peerd.readers.sources import describe, sources_of
from peerd.readers.summary import OnProgress, Reading

if TYPE_CHECKING:
    from peerd.mesh.ray_site import Account

_SECONDS_BEFORE_A_BAR = 0.3
_OPTIONS = [
    click.option(
        "--layout",
        type=click.Choice(LAYOUTS),
        help="A basket a line, a row per item, a column per item, or a row of column=value items.",
    ),
    click.option(
        "--basket-column",
        metavar="C",
        multiple=True,
        help="The column of basket ids. Repeat it if several columns make the id.",
    ),
    click.option("--item-column", metavar="C", help="The column of items."),
    click.option("--quantity-column", metavar="C", help="Leave out rows whose quantity is zero or negative."),
    click.option("--label-column", metavar="C", help="The column of names to show for the items."),
    click.option(
        "--time-column", metavar="C", multiple=True, help="The column of times. Repeat it for a date and a time of day."
    ),
    click.option("--site-column", metavar="C", help="Make a site of each value of this column."),
    click.option("--where", metavar="SQL", help="Keep the rows that meet this condition."),
    click.option(
        "--date-order", type=click.Choice(DATE_ORDERS), help="Whether 01/02/2024 has the day or the month first."
    ),
    click.option("--products", metavar="FILE", help="A table with a row per item."),
    click.option(
        "--product-key", metavar="C", help="Its column of items. [default: the item column's name, or the first]"
    ),
    click.option("--product-label", metavar="C", help="Its column of names to show."),
    click.option("--roll-up", metavar="C", help="Its column of categories, to mine in place of the items."),
    click.option("--aliases", metavar="FILE", help="Two columns: a spelling, and the name to use for it."),
    click.option(
        "--input-format",
        type=click.Choice(list(FILE_FORMATS)),
        help="The format, where the file's name does not tell it.",
    ),
    click.option("--separator", metavar="CHAR", help="The character between fields, or 'tab' or 'space'."),
    click.option("--encoding", metavar="NAME", help="The text's encoding. [default: UTF-8]"),
    click.option("--header/--no-header", default=None, help="A basket file's first line is not a basket, or is one."),
    click.option("--skip-lines", metavar="N", type=int, default=0, help="Pass over the first N lines."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet, by name or number."),
    click.option(
        "--sql", metavar="QUERY", help="The query to run, when the input is a SQLite file or a postgresql:// address."
    ),
]


def _take_read_options(keywords: dict[str, Any]) -> ReadOptions:
    return ReadOptions(
        **{field.name: keywords.pop(field.name) for field in fields(ReadOptions) if field.name in keywords}
    )


input_options = option_group("read_options", _take_read_options, *_OPTIONS)


def read_input(source: str, read_options: ReadOptions) -> Reading:
    """Reads one input, and says on standard error what was understood."""
    with _progress_bar(describe(source)) as on_progress:
        reading = read(source, read_options, on_progress)
    show_reading(reading)
    return reading


def show_reading(reading: "Reading | Account") -> None:
    click.echo(reading.summary, err=True)
    for warning in reading.warnings:
        click.echo(f"warning: {reading.source}: {warning}", err=True)


def read_inputs(paths: Sequence[str], read_options: ReadOptions) -> dict[str, Baskets]:
    """A site per input, or per value of the site column."""
    if not paths:
        raise InputError("name a file to read, or - for standard input")
    readings = {name: read_input(source, read_options) for name, source in sources_of(list(paths)).items()}
    sites = sites_of(readings)
    for warning in spelling_warnings(sites):
        click.echo(f"warning: {warning}", err=True)
    return sites


@contextmanager
def _progress_bar(title: str) -> Iterator[OnProgress | None]:
    """The bar waits a moment before it appears, so a small job never pays for importing it."""
    if not sys.stderr.isatty():
        yield None
        return
    started = time.monotonic()
    bar: Any = None
    with ExitStack() as stack:

        def show(done: int, total: int | None) -> None:
            nonlocal bar
            if bar is None and time.monotonic() - started >= _SECONDS_BEFORE_A_BAR:
                from rich.console import Console
                from rich.markup import escape
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                bar.add_task(f"Reading {escape(title)}", total=total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done, total=total)

        yield show
