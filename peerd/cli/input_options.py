"""The options that say how to read inputs."""

from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from peerd.api.keywords import parameters_of, take
from peerd.cli.help import options_under
from peerd.cli.option_groups import option_group
from peerd.readers.formats.registry import FILE_FORMATS
from peerd.readers.options import DATE_ORDERS, DECIMAL_MARKS, LAYOUTS, ReadOptions

_column = options_under("Input columns and rows")
_lookup = options_under("Item names and categories")
_format = options_under("Input format")
_OPTIONS = [
    _column(
        "--layout",
        type=click.Choice(LAYOUTS),
        help="baskets: a basket per line. long: a row per item. wide: a column per item. table: column=value items.",
    ),
    _column(
        "--basket-column",
        metavar="C",
        multiple=True,
        help="The column of basket ids. Repeat it if several columns make the id.",
    ),
    _column("--item-column", metavar="C", help="The column of items."),
    _column("--quantity-column", metavar="C", help="Leave out rows whose quantity is zero or negative."),
    _column("--label-column", metavar="C", help="The column of names to show for the items."),
    _column(
        "--time-column", metavar="C", multiple=True, help="The column of times. Repeat it for a date and a time of day."
    ),
    _column(
        "--long-baskets/--no-long-baskets", help="Whether a basket may span days, as a customer's or a patient's does."
    ),
    _column("--site-column", metavar="C", help="Make a site of each value of this column."),
    _column(
        "--where",
        metavar="SQL",
        help="Keep the rows that meet this condition. On a running mesh it selects baskets, by their kept columns.",
    ),
    _column("--date-order", type=click.Choice(DATE_ORDERS), help="Whether 01/02/2024 has the day or the month first."),
    _lookup("--products", metavar="FILE", help="A product table, with a row per item."),
    _lookup(
        "--product-key",
        metavar="C",
        help="The product table's column of items. [default: the item column's name, or the first]",
    ),
    _lookup("--product-label", metavar="C", help="The product table's column of names to show."),
    _lookup("--roll-up", metavar="C", help="The product table's column of categories, to mine in place of the items."),
    _lookup("--aliases", metavar="FILE", help="Two columns: a spelling, and the name to use for it."),
    _format(
        "--input-format",
        type=click.Choice(list(FILE_FORMATS)),
        help="The format, where the file's name does not tell it.",
    ),
    _format("--separator", metavar="CHAR", help="The character between fields, or 'tab' or 'space'."),
    _format("--encoding", metavar="NAME", help="The text's encoding. [default: UTF-8]"),
    _format("--header/--no-header", default=None, help="Whether a basket file's first line is a header."),
    _format("--skip-lines", metavar="N", type=int, default=0, help="Skip the first N lines."),
    _format("--sheet", metavar="NAME", help="The workbook's sheet, by name or number."),
    _format(
        "--sql", metavar="QUERY", help="The query to run, when the input is a SQLite file or a postgresql:// address."
    ),
]
_stored = options_under("Columns to store")
_INGEST_OPTIONS = [
    _stored(
        "--keep-column", metavar="C", multiple=True, help="Store this attribute of each basket. Repeat it for more."
    ),
    _stored("--customer-column", metavar="C", help="The column of customer ids."),
    _stored("--value-column", metavar="C", help="The column of each row's value, such as its revenue."),
    _stored("--decimal-mark", type=click.Choice(DECIMAL_MARKS), help="The mark before decimals, if 1,234 is unclear."),
]


input_options = option_group("read_options", partial(take, ReadOptions), *_OPTIONS)


def _take_given(keywords: dict[str, Any]) -> dict[str, Any]:
    """Only what was typed, since the data set may remember the rest."""
    taken: dict[str, Any] = take(dict, keywords, parameters_of(ReadOptions))
    source_of = click.get_current_context().get_parameter_source
    return {name: value for name, value in taken.items() if source_of(name) is ParameterSource.COMMANDLINE}


ingest_input_options = option_group("given", _take_given, *_OPTIONS, *_INGEST_OPTIONS)
