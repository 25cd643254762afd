"""Chooses the reader for a Python object: a matrix, a data frame or lists of items."""

from collections.abc import Iterable, Mapping
from io import IOBase
from typing import Any

from peerd.errors import InputError
from peerd.mining.baskets import Baskets
from peerd.readers.formats.lists import baskets_of_lists
from peerd.readers.formats.matrices import baskets_of_matrix, is_one_hot_frame
from peerd.readers.options import ReadOptions
from peerd.readers.sources import is_frame, is_matrix
from peerd.readers.summary import Reading
from peerd.readers.table.batches import Table


def open_object(source: Any, options: ReadOptions) -> Reading | Table:
    if type(source).__name__ == "LazyFrame":
        source = source.collect()
    may_be_wide = options.layout in (None, "wide") and not options.named_columns and not options.where
    if may_be_wide and (is_one_hot_frame(source) or (is_matrix(source) and source.dtype.kind in "biuf")):
        return Reading(baskets_of_matrix(source, options.item_names, options.layout == "wide"), "wide")
    if is_frame(source):
        from peerd.readers.formats.dataframes import frame_table

        return frame_table(source, options.named_columns)
    if (
        isinstance(source, bytes | Mapping | IOBase)
        or hasattr(source, "tocsr")
        or not isinstance(source, Baskets | Iterable)
    ):
        raise InputError(
            f"a {type(source).__name__} cannot be read this way. Pass a path, a data frame or lists of items."
        )
    if options.needs_columns:
        raise InputError("these are already baskets, so the column options do not apply. Pass a data frame.")
    return Reading(source if isinstance(source, Baskets) else baskets_of_lists(source), "baskets")
