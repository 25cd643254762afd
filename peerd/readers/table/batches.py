"""The interface between formats and layouts: a table of named columns, read in batches of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from peerd.kernels.arrays import I64
from peerd.mining.cells import Cells
from peerd.readers.summary import OnProgress

PART_SHIFT = 40
"""In a table of part files, the bits of a line number from here up are the part's number."""


class Batch(Protocol):
    @property
    def lines(self) -> I64:
        """Each row's line or row number, for messages."""

    def cells(self, column: int) -> Cells: ...

    def grid(self, columns: Sequence[int]) -> Cells:
        """The columns as one matrix of codes."""

    def typed(self, column: int) -> Any:
        """The column as an Arrow array, or None if its type must be inferred from its text."""


@dataclass(frozen=True, eq=False)
class TextBatch:
    lines: I64
    matrix: Cells
    positions: dict[int, int]
    """The position in `matrix` of each requested column."""

    def cells(self, column: int) -> Cells:
        return self.matrix[:, self.positions[column]]

    def grid(self, columns: Sequence[int]) -> Cells:
        positions = [self.positions[column] for column in columns]
        if positions == list(range(self.matrix.codes.shape[1])):
            return self.matrix
        return Cells(self.matrix.codes.take(positions, axis=1), self.matrix.texts)

    def typed(self, column: int) -> None:
        return None


@dataclass(eq=False)
class Table:
    columns: Sequence[str]
    batches: Callable[[Sequence[int]], Iterator[Batch]]
    """Yields batches of the requested columns. It may be called only once."""
    lists: Sequence[int] = ()
    """The columns whose cells are lists."""
    unit: str = "row"
    """What `Batch.lines` counts."""
    may_have_non_data_rows: bool = False
    """Whether some rows may not be data: totals, rows of empty cells, a repeated header."""
    separator: str | None = None
    keeps_empty_lists: bool = False
    may_have_title: bool = False
    """Whether no header was skipped, so that the first rows may be a title."""
    is_written_by_peerd: bool = False
    """Such a file carries its labels, and has its times in the column `time`."""
    labels: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    types: Sequence[Any] = ()
    """Each column's Arrow type, if the format has a schema."""
    parts: Sequence[str] = ()
    """The names of the part files, if it is read from some."""

    def location(self, line: int) -> str:
        """For a message: where one of `Batch.lines` is."""
        part, line = divmod(int(line), 1 << PART_SHIFT)
        return f"{self.unit} {line}{f' of {self.parts[part]}' if self.parts else ''}"


def with_row_progress(table: Table, on_progress: OnProgress | None) -> Table:
    """Reports the rows read so far, for a query whose size is unknown until it ends."""

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        for batch in table.batches(wanted):
            if on_progress:
                on_progress(int(batch.lines[-1]), None)
            yield batch

    return replace(table, batches=batches)
