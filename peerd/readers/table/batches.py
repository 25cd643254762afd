"""What every format gives the layouts: named columns, a batch of rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from peerd.kernels import parse
from peerd.kernels.arrays import I64, U32, Flags
from peerd.mining.naming import clean
from peerd.readers.summary import OnProgress
from peerd.readers.values.texts import Texts


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells as positions in `texts`, which are distinct and trimmed. Position 0 is the empty cell."""

    codes: U32
    texts: Texts

    def __getitem__(self, chosen: Any) -> "Cells":
        return Cells(self.codes[chosen], self.texts)

    def text(self, row: int) -> str:
        return self.texts[int(self.codes[row])]

    def holding(self, text: str) -> Flags:
        wanted = np.frombuffer(text.encode(), np.uint8)
        codes = np.flatnonzero(np.diff(self.texts.offsets) == len(wanted))
        for at, byte in enumerate(wanted):
            codes = codes[self.texts.data[self.texts.offsets[codes] + at] == byte]
        return np.asarray(self.codes == (codes[0] if len(codes) else len(self.texts)))

    def used(self) -> I64:
        """The positions of the texts that some cell holds, the empty one aside."""
        seen = np.zeros(len(self.texts), bool)
        seen[self.codes] = True
        return np.flatnonzero(seen[1:]) + 1

    def normalised_texts(self) -> Texts:
        if self.texts.data.max(initial=0) < 128:
            return self.texts
        return Texts.of([clean(text) for text in self.texts.tolist()])

    def normalised(self) -> "Cells":
        """Merges texts that differ only in Unicode's blanks or in how their accents are composed."""
        if (texts := self.normalised_texts()) is self.texts:
            return self
        vocabulary = parse.Vocabulary()
        return Cells(texts.coded_by(vocabulary, self.codes), Texts.known_to(vocabulary))


class Batch(Protocol):
    @property
    def lines(self) -> I64:
        """The number by which a user finds each row."""

    def cells(self, column: int) -> Cells: ...

    def grid(self, columns: Sequence[int]) -> Cells:
        """A row of codes per row."""

    def typed(self, column: int) -> Any:
        """The column as an Arrow array, or None if its type must be read from its text."""


@dataclass(frozen=True, eq=False)
class TextBatch:
    lines: I64
    matrix: Cells
    places: dict[int, int]
    """Where each column that was asked for is in `matrix`."""

    def cells(self, column: int) -> Cells:
        return self.matrix[:, self.places[column]]

    def grid(self, columns: Sequence[int]) -> Cells:
        places = [self.places[column] for column in columns]
        if places == list(range(self.matrix.codes.shape[1])):
            return self.matrix
        return Cells(self.matrix.codes.take(places, axis=1), self.matrix.texts)

    def typed(self, column: int) -> None:
        return None


@dataclass(eq=False)
class Table:
    columns: Sequence[str]
    batches: Callable[[Sequence[int]], Iterator[Batch]]
    """Reads the table once. The batches hold the columns asked for."""
    lists: Sequence[int] = ()
    """The columns whose cells are lists."""
    unit: str = "row"
    """What `Batch.lines` counts."""
    is_typed_by_hand: bool = False
    """Whether the rows may include a spreadsheet's leftovers: totals, bare separators, the header again."""
    separator: str | None = None
    keeps_empty_lists: bool = False
    may_have_title: bool = False
    """Whether no header was passed over, so that the first rows may be a title."""
    is_written_by_peerd: bool = False
    """Such a file brings its labels, and its times in the column `time`."""
    labels: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def with_row_progress(table: Table, on_progress: OnProgress | None) -> Table:
    """Reports the rows read so far, for a query whose size is unknown until it ends."""

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        for batch in table.batches(wanted):
            if on_progress:
                on_progress(int(batch.lines[-1]), None)
            yield batch

    return replace(table, batches=batches)
