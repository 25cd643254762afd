"""Batches of Arrow arrays, shared by Parquet, data frames, databases, JSON Lines and workbooks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from peerd.kernels import parse
from peerd.kernels.arrays import I64
from peerd.kernels.parallel import checkpoint
from peerd.mining.cells import Cells
from peerd.mining.naming import clean, name_of
from peerd.mining.texts import Texts
from peerd.readers.table.batches import Batch, Table
from peerd.readers.values.arrow import cells_of, is_list

_CELLS_PER_BATCH = 1 << 22


def rows_per_batch(columns: int) -> int:
    return max(4096, _CELLS_PER_BATCH // max(columns, 16))


@dataclass(frozen=True, eq=False)
class ArrowBatch:
    lines: I64
    arrays: Mapping[int, Any]
    columns: Sequence[str]
    has_types: bool = True

    def cells(self, column: int) -> Cells:
        return cells_of(self.arrays[column], self.columns[column])

    def grid(self, columns: Sequence[int]) -> Cells:
        vocabulary, codes = parse.Vocabulary(), np.empty((len(self.lines), len(columns)), np.uint32)
        for position, cells in enumerate(map(self.cells, columns)):
            codes[:, position] = cells.texts.encode(vocabulary, cells.codes)
        return Cells(codes, Texts.from_vocabulary(vocabulary))

    def typed(self, column: int) -> Any:
        array = self.arrays[column]
        # PostgreSQL's numeric arrives as text inside an extension type.
        known = self.has_types and not isinstance(array.type, pa.BaseExtensionType)
        return array if known or is_list(array.type) else None


def arrow_batches(
    parts: Iterable[Sequence[Any]], wanted: Sequence[int], columns: Sequence[str], has_types: bool = True
) -> Iterator[Batch]:
    """Slices parts into batches with row numbers. Each part holds one array per wanted column."""
    done = 0
    for arrays in parts:
        rows, step = len(arrays[0]), rows_per_batch(len(wanted))
        for start in range(0, rows, step):
            checkpoint()
            sliced = {column: array[start : start + step] for column, array in zip(wanted, arrays, strict=True)}
            yield ArrowBatch(np.arange(start, min(start + step, rows)) + done + 1, sliced, columns, has_types)
        done += rows


def table_of_schema(schema: Any, parts: Callable[[Sequence[int]], Iterable[Sequence[Any]]]) -> Table:
    columns = [clean(name) for name in schema.names]
    lists = [position for position, kind in enumerate(schema.types) if is_list(kind)]
    return Table(columns, lambda wanted: arrow_batches(parts(wanted), wanted, columns), lists, types=schema.types)


def table_of_reader(reader: Any) -> Table:
    return table_of_schema(reader.schema, lambda wanted: ([batch.column(c) for c in wanted] for batch in reader))


def array_of_objects(values: Sequence[Any]) -> Any:
    """Python values of any mix of types, as text."""
    try:
        return pa.array(values, pa.large_string(), from_pandas=True)
    except (pa.ArrowException, UnicodeError):
        return pa.array([name_of(value).encode(errors="surrogatepass") for value in values], pa.large_binary())
