"""The options that say how to read inputs, and the reading itself."""

from functools import partial

import click

from peerd.api.inputs import read_source
from peerd.api.keywords import take
from peerd.cli.option_groups import option_group
from peerd.cli.terminal import Terminal
from peerd.readers.formats.registry import FILE_FORMATS
from peerd.readers.options import DATE_ORDERS, LAYOUTS, ReadOptions
from peerd.readers.summary import Reading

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


input_options = option_group("read_options", partial(take, ReadOptions), *_OPTIONS)


def read_input(source: str, read_options: ReadOptions) -> Reading:
    """Reads one input, and prints its summary on standard error."""
    with Terminal() as terminal:
        return read_source(source, read_options, terminal.reporter)
