"""A part file's batch as a batch of the whole table: its columns, its types and its Hive values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from peerd.errors import InputError
from peerd.kernels.arrays import I64
from peerd.mining.cells import Cells
from peerd.mining.texts import Texts
from peerd.readers.table.batches import Batch
from peerd.readers.values.whole_numbers import without_point_zero
from peerd.wording import shown

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class PartBatch:
    lines: I64
    inner: Batch
    columns: Sequence[str]
    positions: Mapping[int, int]
    """Where the part has each of the table's columns."""
    constants: Mapping[int, str]
    """The Hive values. A column that is neither here nor in `positions` is empty."""
    types: Mapping[int, Any]
    """The table's Arrow type for each column that the part holds in another type, or lacks."""
    rows: I64 | None = None

    def cells(self, column: int) -> Cells:
        if column not in self.positions:
            text = self.constants.get(column, "")
            return Cells(np.full(len(self.lines), bool(text), np.uint32), Texts.of(["", text] if text else [""]))
        # A whole number reads the same as an integer and as a float, and only the integer is always exact.
        if column in self.types and str(self.types[column]) not in ("float", "double"):
            from peerd.readers.values.arrow import cells_of

            return cells_of(self.typed(column), self.columns[column])
        return self._chosen(self.inner.cells(self.positions[column]))

    def grid(self, columns: Sequence[int]) -> Cells:
        if all(column in self.positions and column not in self.types for column in columns):
            return self._chosen(self.inner.grid([self.positions[column] for column in columns]))
        joined = Cells.concatenate(list(map(self.cells, columns)))
        return Cells(np.ascontiguousarray(joined.codes.reshape(len(columns), -1).T), joined.texts)

    def typed(self, column: int) -> Any:
        array = self.inner.typed(self.positions[column]) if column in self.positions else None
        if array is None and column not in self.types:
            return None
        import pyarrow as pa

        from peerd.readers.values.arrow import arrow_numbers, without_dictionary

        if array is None:
            if column in self.positions and self.inner.cells(self.positions[column]).codes.any():
                raise InputError(f"the column {shown(self.columns[column])} holds lists in some parts only")
            return pa.nulls(len(self.lines), self.types[column])
        if self.rows is not None:
            array = without_dictionary(array).take(arrow_numbers(self.rows))
        try:
            return without_dictionary(array).cast(self.types[column]) if column in self.types else array
        except pa.ArrowException:
            raise InputError(
                f"the column {shown(self.columns[column])} holds {array.type} that does not fit the other parts' "
                f"{self.types[column]}. Write all parts with one schema."
            ) from None

    def _chosen(self, cells: Cells) -> Cells:
        return cells if self.rows is None else cells[self.rows]

    def share(self, ids: Sequence[int], share: int, shares: int) -> "PartBatch":
        """The rows whose basket id hashes to `share`, so that a basket's rows in all parts go to the same share."""
        hashes = np.zeros(len(self.lines), np.uint64)
        for cells in map(self.cells, ids):
            hashes = (hashes + _hashes(without_point_zero(cells.normalised_texts()))[cells.codes]) * _MIXER
        rows = np.flatnonzero((hashes >> np.uint64(32)) % np.uint64(shares) == share)
        return replace(self, lines=self.lines[rows], rows=rows)


def _hashes(texts: Texts) -> np.ndarray[Any, np.dtype[np.uint64]]:
    """A polynomial hash of each text, the same in every process."""
    lengths = np.diff(texts.offsets)
    places = np.arange(lengths.sum()) - np.repeat(texts.offsets[:-1], lengths)
    terms = texts.data[: len(places)] * np.cumprod(np.full(lengths.max(), _MIXER))[places]
    return np.diff(np.cumsum(np.append(np.uint64(0), terms))[texts.offsets])
