"""Tables from pandas, Polars and Arrow objects."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from peerd.errors import InputError
from peerd.mining.naming import column_key
from peerd.mining.texts import Texts
from peerd.readers.formats.lists import baskets_of_lists
from peerd.readers.items.names import column_name
from peerd.readers.table.arrow import array_of_objects, arrow_batches, table_of_reader
from peerd.readers.table.batches import Table
from peerd.readers.values.arrow import arrow_numbers, arrow_texts, is_list

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def frame_table(frame: Any, named: Sequence[str]) -> Table:
    table = _pandas_table(frame, named) if hasattr(frame, "iloc") else _arrow_table(frame)
    table.keeps_empty_lists = True
    return table


def _arrow_table(frame: Any) -> Table:
    try:
        if not hasattr(frame, "__arrow_c_stream__"):
            frame = pa.chunked_array([pa.array(frame)])
        if not hasattr(frame, "schema") and not pa.types.is_struct((frame := pa.chunked_array(frame)).type):
            frame = pa.table([frame], ["items"])
        return table_of_reader(pa.RecordBatchReader.from_stream(frame))
    except pa.ArrowException as error:
        raise InputError(f"this {type(frame).__name__} cannot be read as Arrow: {error}") from None


def _pandas_table(frame: Any, named: Sequence[str]) -> Table:
    frame = frame.to_frame() if frame.ndim == 1 else frame
    series = [column for _, column in frame.items()]
    columns = list(map(column_name, frame.columns))
    missing = set(map(column_key, named)) - set(map(column_key, columns))
    for level, name in enumerate(frame.index.names):
        if name is not None and column_key(column_name(name)) in missing:
            series.append(frame.index.get_level_values(level).to_series())
            columns.append(column_name(name))
    lists = [position for position, column in enumerate(series) if _holds_lists(column)]

    def parts(wanted: Sequence[int]) -> Iterator[list[Any]]:
        step = max(1, (1 << 26) // len(wanted))
        for start in range(0, len(frame), step):
            yield [_array_of(series[column].iloc[start : start + step], column in lists) for column in wanted]

    return Table(columns, lambda wanted: arrow_batches(parts(wanted), wanted, columns), lists)


def _holds_lists(column: Any) -> bool:
    if column.dtype != object:
        return hasattr(column.dtype, "pyarrow_dtype") and is_list(column.dtype.pyarrow_dtype)
    filled = (value for value in column.to_numpy() if isinstance(value, _COLLECTIONS) or not _is_missing(value))
    return isinstance(next(filled, None), _COLLECTIONS)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and value != value)


def _is_interval_or_period(dtype: Any) -> bool:
    """Arrow would convert these to numbers, but users know them as (0, 5] or 2024-01."""
    return bool(dtype.name.startswith(("interval", "period")))


def _array_of(column: Any, holds_lists: bool) -> Any:
    if hasattr(column.dtype, "fill_value"):
        column = column.sparse.to_dense()
    if holds_lists and column.dtype == object:
        missing = column.isna().to_numpy()
        baskets = baskets_of_lists(
            [() if is_null else row for row, is_null in zip(column.tolist(), missing, strict=True)]
        )
        items = pa.DictionaryArray.from_arrays(arrow_numbers(baskets.rows.values), arrow_texts(Texts.of(baskets.names)))
        return pa.LargeListArray.from_arrays(arrow_numbers(baskets.rows.offsets), items, mask=arrow_numbers(missing))
    if column.dtype.name == "category" and _is_interval_or_period(column.dtype.categories.dtype):
        column = column.cat.rename_categories(str)
    elif _is_interval_or_period(column.dtype):
        return array_of_objects(column.tolist())
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        return array_of_objects(column.tolist())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
