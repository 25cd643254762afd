"""Reads a text file."""

from peerd.errors import InputError
from peerd.readers.basket_lines import read_basket_lines
from peerd.readers.lines import Lines
from peerd.readers.options import ReadOptions
from peerd.readers.reading import Reading
from peerd.readers.separators import find_separator
from peerd.readers.streams import Opened, as_utf8


def read_text(opened: Opened, options: ReadOptions) -> Reading:
    lines = Lines(as_utf8(opened.stream, options.encoding))
    reading, widths = read_basket_lines(lines, find_separator(lines, opened.format, options))
    if options.needs_columns or (not options.layout and widths and max(widths.values()) >= 0.9 * widths.total()):
        raise InputError("only basket files are read so far")
    return reading
