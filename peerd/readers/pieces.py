"""Checks, on the first rows of files that are not named as parts, whether they hold pieces of the same baskets."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from peerd.errors import InputError
from peerd.readers.options import ReadOptions
from peerd.readers.sources import is_file_name
from peerd.readers.streams import open_input
from peerd.readers.table.batches import Table
from peerd.readers.table.header import find_column
from peerd.wording import shown

_SAMPLE_ROWS = 10_000
_SAMPLE_FILES = 16
# Two shops may well use the same invoice number on the same day, but seldom in the same minute.
_TIME_OF_DAY = re.compile(r"(?<![\d:+])(?!00:00(:00)?(?![\d:]))\d?\d:\d\d")
_MIN_SHARED = 3
_SAME_TIME_SHARE = 0.9
_AS_ONE_TABLE = "a folder of their own with an empty file named _SUCCESS"

Sample = dict[tuple[str, ...], str]
"""The time of each basket id."""


def check_whole_baskets(sources: Iterable[Any], options: ReadOptions) -> None:
    """For sources that are to be a site each."""
    if not options.time_columns or options.site_column is not None:
        return
    paths = [os.fsdecode(source) for source in sources if is_file_name(source)]
    for first, second, are_pieces in _sharing_ids(paths, options):
        if are_pieces:
            raise InputError(
                f"{first} and {second} hold rows of the same baskets, with the same ids and times, so as two sites "
                f"they would count those baskets twice. Put them in {_AS_ONE_TABLE}, and name that folder. "
                "For a site each all the same, name a folder for each."
            )


def check_one_table(paths: Sequence[str], options: ReadOptions) -> None:
    """For files that are to be one table only because they share a folder."""
    for first, second, are_pieces in _sharing_ids(paths, options):
        if not are_pieces:
            raise InputError(
                f"{shown(first)} and {shown(second)} use the same basket ids. If those are different baskets, "
                f"name the files one by one. If the files are parts of one table, keep them in {_AS_ONE_TABLE}."
            )


def _sharing_ids(paths: Sequence[str], options: ReadOptions) -> Iterator[tuple[str, str, bool]]:
    """The pairs of files that share basket ids, and whether those baskets also have the same time of day."""
    files = list(islice(filter(os.path.isfile, map(os.path.expanduser, paths)), _SAMPLE_FILES))
    if not options.basket_columns or len(files) < 2:
        return
    samples: dict[str, Sample] = {}
    for path in files:
        sample = _sample(path, options)
        for earlier, other in samples.items():
            if shared := sample.keys() & other.keys():
                same = sum(sample[key] == other[key] and bool(_TIME_OF_DAY.search(other[key])) for key in shared)
                yield earlier, path, same >= max(_MIN_SHARED, _SAME_TIME_SHARE * len(shared))
        samples[path] = sample


def _sample(path: str, options: ReadOptions) -> Sample:
    """Empty for a file that cannot be read, which the read itself then explains."""
    keys = [*options.basket_columns, *([] if options.site_column is None else [str(options.site_column)])]
    with (
        suppress(InputError),
        open_input(path, options.input_format, None) as file,
        file.format.load().open_file(file, options, None) as table,
    ):
        assert isinstance(table, Table)
        columns = [find_column(table.columns, name) for name in (*keys, *options.time_columns)]
        for batch in table.batches(sorted(set(columns))):
            cells = (batch.cells(column)[:_SAMPLE_ROWS] for column in columns)
            rows = zip(*(column.texts.take(column.codes.astype(int)).tolist() for column in cells), strict=True)
            return {row[: len(keys)]: " ".join(row[len(keys) :]) for row in rows if row[0]}
    return {}
