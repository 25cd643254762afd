"""Tables from Parquet files. Only the columns in use are read."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from peerd.errors import InputError
from peerd.readers.options import ReadOptions
from peerd.readers.streams import InputStream, as_file
from peerd.readers.summary import OnProgress
from peerd.readers.table.arrow import rows_per_batch, table_of_schema
from peerd.readers.table.batches import Table

LABELS_KEY = b"peerd.labels"
"""The metadata key of a file that peerd wrote, where each row is a basket. Its value is the item labels, as JSON."""
# Without a buffer, a whole row group is read at once.
_BUFFER_BYTES = 1 << 20
# An item of a list is decoded and copied more often than a plain cell.
_CELLS_PER_ITEM = 8


@contextmanager
def open_file(source: InputStream, options: ReadOptions, on_progress: OnProgress | None) -> Iterator[Table]:
    with as_file(source) as path, pa.OSFile(os.fsencode(path)) as file:
        yield _parquet_table(file, on_progress)


def _parquet_table(file: IO[bytes], on_progress: OnProgress | None) -> Table:
    try:
        parquet = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"this is not a complete Parquet file: {error}") from None
    schema = parquet.schema_arrow

    def parts(wanted: Sequence[int]) -> Iterator[Sequence[Any]]:
        names, done = [schema.names[column] for column in wanted], 0
        items_per_row = _items_per_row(parquet.metadata) if set(wanted) & set(table.lists) else 0
        try:
            for batch in parquet.iter_batches(
                rows_per_batch(len(names) + _CELLS_PER_ITEM * items_per_row), columns=names
            ):
                yield [batch.column(name) for name in names]
                done += len(batch)
                if on_progress:
                    on_progress(done, parquet.metadata.num_rows)
        except (pa.ArrowException, OSError, KeyError) as error:
            raise InputError(f"the Parquet file cannot be read: {error}") from None

    table = table_of_schema(schema, parts)
    if (labels := (schema.metadata or {}).get(LABELS_KEY)) is not None:
        try:
            table.labels = {str(name): str(label) for name, label in json.loads(labels).items()}
        except (ValueError, AttributeError):
            raise InputError("the labels in the Parquet file's metadata are damaged") from None
        table.keeps_empty_lists = table.is_written_by_peerd = True
    return table


def _items_per_row(metadata: Any) -> int:
    """The highest mean length of a list column in a row group."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    lengths = (g.column(c).num_values // max(g.num_rows, 1) for g in groups for c in range(g.num_columns))
    return int(max(lengths, default=0))
