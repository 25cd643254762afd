"""Writes baskets as .dat or Parquet, for `peerd generate` and `peerd partition`."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from peerd.kernels import layouts
from peerd.mining.baskets import NO_TIME, Baskets
from peerd.mining.rows import Rows
from peerd.mining.texts import Texts

_ITEMS_PER_BLOCK = 1 << 20
# Whitespace, and characters that the reader might take for a separator or the start of a comment.
_UNSAFE_IN_DAT = re.compile(r"[\0- ,;#`@]|//")


def fits_dat(baskets: Baskets) -> bool:
    """Whether a .dat file can hold these baskets without loss."""
    plain = baskets.times is None and not baskets.labels and not _UNSAFE_IN_DAT.search("".join(baskets.names))
    return plain and bool(baskets.rows.lengths().all())


def in_blocks(baskets: Baskets) -> Iterator[Baskets]:
    step = max(1, _ITEMS_PER_BLOCK * len(baskets) // max(len(baskets.rows.values), len(baskets), 1))
    return (baskets.slice(start, start + step) for start in range(0, len(baskets), step))


def write_dat(file: IO[bytes], blocks: Iterable[Rows], names: Texts) -> None:
    for rows in blocks:
        file.write(layouts.format_lines(rows.offsets, rows.values, names.offsets, names.data).data)


def write_parquet(file: IO[bytes], blocks: Iterable[Baskets], names: Texts, template: Baskets) -> None:
    """`template` supplies the labels, and decides whether there is a time column."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from peerd.readers.formats.parquet import LABELS_KEY
    from peerd.readers.values.arrow import arrow_numbers, arrow_texts

    timestamp = pa.timestamp("us", "UTC")
    fields = [("items", pa.large_list(pa.large_string())), *([] if template.times is None else [("time", timestamp)])]
    schema = pa.schema(fields, {LABELS_KEY: json.dumps(dict(template.labels))})
    with pq.ParquetWriter(file, schema) as writer:
        for block in blocks:
            items = arrow_texts(names).take(arrow_numbers(block.rows.values))
            columns = [pa.LargeListArray.from_arrays(arrow_numbers(block.rows.offsets), items)]
            if block.times is not None:
                columns.append(arrow_numbers(block.times, np.not_equal(block.times, NO_TIME)).cast(timestamp))
            writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))
