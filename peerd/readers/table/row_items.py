"""Extracts the items of each row, for the layouts that have several items per row."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from peerd.errors import InputError
from peerd.kernels import layouts, parse
from peerd.kernels.arrays import U8, U32, Flags
from peerd.mining.naming import clean
from peerd.mining.rows import Rows, offsets_of
from peerd.mining.texts import Texts
from peerd.readers.formats.matrices import positive_columns
from peerd.readers.table.batches import Batch, Table, TextBatch
from peerd.readers.table.header import unknown_layout
from peerd.readers.values.quantities import Quantity, quantities_of_cells, quantities_of_typed
from peerd.wording import shown


@dataclass(frozen=True, eq=False)
class ItemRows:
    """Rows of codes that index `names`. Names may be empty or duplicated, and so may a row's codes."""

    rows: Rows
    names: list[str]
    filled: U32
    """How many of each row's cells are filled."""


class RowItems(ABC):
    """Collects the items of batches."""

    def __init__(self, table: Table, columns: Sequence[int]) -> None:
        self.table, self.columns = table, columns
        self.vocabulary = parse.Vocabulary()
        self._parts: list[Rows] = []
        self._filled: list[U32] = []

    def add(self, batch: Batch) -> int:
        """Returns how many bytes more it holds."""
        rows, filled = self.read(batch)
        self._parts.append(rows)
        self._filled.append(filled.astype(np.uint32))
        return rows.offsets.nbytes + rows.values.nbytes + self._filled[-1].nbytes

    @abstractmethod
    def read(self, batch: Batch) -> tuple[Rows, U32]:
        """The rows, and how many of each one's cells are filled."""

    def names(self) -> list[str]:
        return Texts.from_vocabulary(self.vocabulary).tolist()

    def take(self) -> ItemRows:
        """Hands over what was collected, and starts afresh."""
        filled = np.concatenate([np.empty(0, np.uint32), *self._filled])
        taken = ItemRows(Rows.concatenate(self._parts), self.names(), filled)
        self.vocabulary, self._parts, self._filled = parse.Vocabulary(), [], []
        return taken

    def refuse_unnamed(self, batch: Batch, filled: Flags) -> None:
        for position, column in enumerate(self.columns):
            if not self.table.columns[column] and filled[:, position].any():
                line = batch.lines[filled[:, position].argmax()]
                raise InputError(
                    f"{self.table.location(line)}: column {column + 1} has a value and no name. "
                    "Name it, or pass --skip-lines if the header is further down, or --layout baskets if there is none."
                )


class CellItems(RowItems):
    """The `baskets` layout of a grid: each cell is an item."""

    def read(self, batch: Batch) -> tuple[Rows, U32]:
        grid = batch.grid(self.columns)
        filled = grid.codes != 0
        lengths = filled.sum(axis=1, dtype=np.uint32)
        return Rows(offsets_of(lengths), grid.texts.encode(self.vocabulary, grid.codes[filled])), lengths


class ListItems(RowItems):
    """The `baskets` layout of a list column."""

    def read(self, batch: Batch) -> tuple[Rows, U32]:
        from peerd.readers.values.arrow import cells_of, numpy_numbers

        lists = batch.typed(self.columns[0])
        items = cells_of(lists.flatten(), self.table.columns[self.columns[0]])
        offsets = offsets_of(numpy_numbers(lists.value_lengths(), np.int64))
        rows = Rows(offsets, items.texts.encode(self.vocabulary, items.codes))
        return rows, numpy_numbers(lists.is_valid(), np.uint32)


class PairItems(RowItems):
    """The `table` layout: each filled cell is the item column=value."""

    def read(self, batch: Batch) -> tuple[Rows, U32]:
        grid = batch.grid(self.columns)
        filled = grid.codes != 0
        self.refuse_unnamed(batch, filled)
        positions, values = positive_columns(filled), grid.codes[filled]
        pairs, firsts = layouts.encode_pairs(positions.values, values)
        texts = [clean(text) for text in grid.texts.tolist()]
        names = [
            texts[value] and f"{self.table.columns[self.columns[position]]}={texts[value]}"
            for position, value in zip(positions.values[firsts].tolist(), values[firsts].tolist(), strict=True)
        ]
        return Rows(positions.offsets, Texts.of(names).encode(self.vocabulary, pairs)), filled.sum(axis=1)


class WideItems(RowItems):
    """The `wide` layout: each column is an item, present where its quantity is above 0."""

    def __init__(self, table: Table, columns: Sequence[int], any_quantity: bool) -> None:
        super().__init__(table, columns)
        self._any_quantity = any_quantity

    def names(self) -> list[str]:
        return [self.table.columns[column] for column in self.columns]

    def read(self, batch: Batch) -> tuple[Rows, U32]:
        if isinstance(batch, TextBatch):
            quantities = quantities_of_cells(batch.grid(self.columns))
        else:
            quantities = np.stack([quantities_of_column(batch, column) for column in self.columns]).T
        filled = quantities != 0
        self.refuse_unnamed(batch, filled)
        wrong = quantities == Quantity.UNREADABLE.value
        if not self._any_quantity:
            wrong = filled & (quantities != Quantity.ZERO.value) & (quantities != Quantity.ONE.value)
        if wrong.any():
            row, position = np.argwhere(wrong)[0]
            raise self._cell_error(batch, row, self.columns[position])
        return positive_columns(quantities >= Quantity.ONE.value), filled.sum(axis=1, dtype=np.uint32)

    def _cell_error(self, batch: Batch, row: int, column: int) -> InputError:
        name, value = shown(self.table.columns[column]), shown(batch.cells(column).text(row))
        found = f"{self.table.location(batch.lines[row])}: {value} in the column {name}"
        if not self._any_quantity:
            return unknown_layout(self.table.columns, f"{found} is not 1/0 or true/false, so ")
        return InputError(f"{found} is not a quantity. If that column holds ids, name it with --basket-column.")


def quantities_of_column(batch: Batch, column: int) -> U8:
    quantities = quantities_of_typed(batch.typed(column))
    return quantities_of_cells(batch.cells(column)) if quantities is None else quantities
