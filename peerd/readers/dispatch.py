"""Opens any source with its format's reader, as a table, a basket file or a finished reading."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from peerd.errors import InputError
from peerd.readers.formats.objects import open_object
from peerd.readers.formats.registry import FORMATS, PLAIN_TEXT, URL_FORMATS, Format
from peerd.readers.options import ReadOptions
from peerd.readers.sources import as_parts, is_path, is_url, scheme_of
from peerd.readers.streams import open_input
from peerd.readers.summary import BasketFile, OnProgress, Reading
from peerd.readers.table.batches import Table
from peerd.wording import flag


@contextmanager
def open_source(
    source: Any, options: ReadOptions, on_progress: OnProgress | None
) -> Iterator[Reading | BasketFile | Table]:
    if is_url(source):
        with _format_of_url(source).load().open_url(source, options, on_progress) as content:
            yield content
    elif parts := as_parts(source):
        from peerd.readers.formats.parts import read_parts

        _check_options(PLAIN_TEXT, options)
        yield read_parts(parts, options, on_progress)
    elif is_path(source):
        with open_input(os.fsdecode(source), options.input_format, on_progress) as file:
            _check_options(file.format, options)
            with file.format.load().open_file(file, options, on_progress) as content:
                yield content
    else:
        yield open_object(source, options)


def _format_of_url(url: str) -> Format:
    scheme = scheme_of(url)
    # Drivers match the scheme exactly, so `POSTGRES://` would be parsed as something else.
    if scheme not in URL_FORMATS or ("://" in url and not url.startswith(f"{scheme}://")):
        known = " and ".join(f"{row.schemes[0]}://" for row in FORMATS if row.schemes)
        raise InputError(f"only {known} addresses are read. Download a file first, or name a SQLite file.")
    return URL_FORMATS[scheme]


def _check_options(found: Format, options: ReadOptions) -> None:
    """Refuses an option of another format, which would otherwise be ignored silently."""
    for field in (field for row in FORMATS for field in row.options if field not in found.options):
        if getattr(options, field) != getattr(ReadOptions, field):
            kinds = dict.fromkeys(row.kind for row in FORMATS if field in row.options)
            raise InputError(f"{flag(field)} is for {' or '.join(kinds)}, and this is not one")
