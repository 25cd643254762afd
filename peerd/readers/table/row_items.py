"""The items of each row of a batch, for the layouts whose rows hold several."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from peerd.errors import InputError
from peerd.kernels import layouts, parse
from peerd.kernels.arrays import U8, U32, Flags
from peerd.mining.naming import clean
from peerd.mining.rows import Rows, offsets_of
from peerd.readers.formats.matrices import positive_places
from peerd.readers.table.batches import Batch, Table, TextBatch
from peerd.readers.table.header import unknown_layout
from peerd.readers.values.quantities import Amount, amounts_of_cells, amounts_of_typed
from peerd.readers.values.texts import Texts
from peerd.wording import shown


class RowItems(ABC):
    """Gathers rows of codes into `names()`. A name may repeat or be empty, and so may a row's code."""

    def __init__(self, table: Table, columns: Sequence[int]) -> None:
        self.table, self.columns = table, columns
        self.vocabulary = parse.Vocabulary()
        self.parts: list[Rows] = []
        self._filled: list[U32] = []

    def add(self, batch: Batch) -> None:
        rows, filled = self.read(batch)
        self.parts.append(rows)
        self._filled.append(filled.astype(np.uint32))

    @abstractmethod
    def read(self, batch: Batch) -> tuple[Rows, U32]:
        """The rows, and how many of each one's cells are filled."""

    def names(self) -> list[str]:
        return Texts.known_to(self.vocabulary).tolist()

    def filled(self) -> U32:
        return np.concatenate([np.empty(0, np.uint32), *self._filled])

    def refuse_unnamed(self, batch: Batch, filled: Flags) -> None:
        for place, column in enumerate(self.columns):
            if not self.table.columns[column] and filled[:, place].any():
                line = batch.lines[filled[:, place].argmax()]
                raise InputError(
                    f"{self.table.unit} {line}: column {column + 1} has a value and no name. "
                    "Name it, or pass --skip-lines if the header is further down, or --layout baskets if there is none."
                )


class CellItems(RowItems):
    """The `baskets` layout of a grid: each cell is an item."""

    def read(self, batch: Batch) -> tuple[Rows, U32]:
        grid = batch.grid(self.columns)
        filled = grid.codes != 0
        lengths = filled.sum(axis=1, dtype=np.uint32)
        return Rows(offsets_of(lengths), grid.texts.coded_by(self.vocabulary, grid.codes[filled])), lengths


class ListItems(RowItems):
    """The `baskets` layout of a list column."""

    def read(self, batch: Batch) -> tuple[Rows, U32]:
        from peerd.readers.values.arrow import cells_of, numpy_numbers

        lists = batch.typed(self.columns[0])
        items = cells_of(lists.flatten(), self.table.columns[self.columns[0]])
        offsets = offsets_of(numpy_numbers(lists.value_lengths(), np.int64))
        rows = Rows(offsets, items.texts.coded_by(self.vocabulary, items.codes))
        return rows, numpy_numbers(lists.is_valid(), np.uint32)


class PairItems(RowItems):
    """The `table` layout: each filled cell is the item column=value."""

    def read(self, batch: Batch) -> tuple[Rows, U32]:
        grid = batch.grid(self.columns)
        filled = grid.codes != 0
        self.refuse_unnamed(batch, filled)
        places, values = positive_places(filled), grid.codes[filled]
        pairs, firsts = layouts.number_pairs(places.values, values)
        texts = [clean(text) for text in grid.texts.tolist()]
        names = [
            texts[value] and f"{self.table.columns[self.columns[place]]}={texts[value]}"
            for place, value in zip(places.values[firsts].tolist(), values[firsts].tolist(), strict=True)
        ]
        return Rows(places.offsets, Texts.of(names).coded_by(self.vocabulary, pairs)), filled.sum(axis=1)


class WideItems(RowItems):
    """The `wide` layout: each column is an item, present where its quantity is above 0."""

    def __init__(self, table: Table, columns: Sequence[int], any_quantity: bool) -> None:
        super().__init__(table, columns)
        self._any_quantity = any_quantity

    def names(self) -> list[str]:
        return [self.table.columns[column] for column in self.columns]

    def read(self, batch: Batch) -> tuple[Rows, U32]:
        if isinstance(batch, TextBatch):
            amounts = amounts_of_cells(batch.grid(self.columns))
        else:
            amounts = np.stack([amounts_of_column(batch, column) for column in self.columns]).T
        filled = amounts != 0
        self.refuse_unnamed(batch, filled)
        wrong = amounts == Amount.UNREADABLE.value
        if not self._any_quantity:
            wrong = filled & (amounts != Amount.ZERO.value) & (amounts != Amount.ONE.value)
        if wrong.any():
            row, place = np.argwhere(wrong)[0]
            raise self._refusal(batch, row, self.columns[place])
        return positive_places(amounts >= Amount.ONE.value), filled.sum(axis=1, dtype=np.uint32)

    def _refusal(self, batch: Batch, row: int, column: int) -> InputError:
        name, value = shown(self.table.columns[column]), shown(batch.cells(column).text(row))
        found = f"{self.table.unit} {batch.lines[row]}: {value} in the column {name}"
        if not self._any_quantity:
            return unknown_layout(self.table.columns, f"{found} is not 1/0 or true/false, so ")
        return InputError(f"{found} is not a quantity. If that column holds ids, name it with --basket-column.")


def amounts_of_column(batch: Batch, column: int) -> U8:
    amounts = amounts_of_typed(batch.typed(column))
    return amounts_of_cells(batch.cells(column)) if amounts is None else amounts
