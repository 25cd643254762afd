"""A table's kept rows with their values parsed, ready to be grouped into baskets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from peerd.kernels import rows as kernel
from peerd.kernels.arrays import I64, U32
from peerd.mining.cells import Cells
from peerd.mining.rows import Rows, offsets_of


@dataclass(frozen=True, eq=False)
class ParsedRows:
    items: U32
    """Codes among the names of the whole table."""
    lengths: I64 | None
    """How many items each row has. None in the long layout, where each has one."""
    keys: Sequence[Cells]
    """The parts of the basket id, and then any site."""
    attributes: Sequence[Cells]
    """The kept columns, and then any customer."""
    lines: I64 | None
    """For messages about attributes."""
    times: I64 | None
    amounts: I64 | None

    def __len__(self) -> int:
        return len(self.items if self.lengths is None else self.lengths)

    def split(self, groups: Rows) -> Callable[[int], "ParsedRows"]:
        """A function that takes the rows listed in one of `groups`, in time proportional to their number."""
        starts = None if self.lengths is None else offsets_of(self.lengths)

        def take(group: int) -> ParsedRows:
            rows = groups.slice(group, group + 1).values
            lengths, lines, times, amounts = (None if array is None else array[rows] for array in self._arrays)
            if starts is None or lengths is None:
                items = self.items[rows]
            else:
                items = kernel.gather(self.items, starts[rows], offsets_of(lengths))
            keys, attributes = ([_taken(cells, rows) for cells in part] for part in (self.keys, self.attributes))
            return ParsedRows(items, lengths, keys, attributes, lines, times, amounts)

        return take

    @staticmethod
    def concatenate(parts: Sequence["ParsedRows"]) -> "ParsedRows":
        if len(parts) == 1:
            return parts[0]
        lengths, lines, times, amounts = (
            None if arrays[0] is None else np.concatenate(arrays)
            for arrays in zip(*(part._arrays for part in parts), strict=True)
        )
        keys = [Cells.concatenate(cells) for cells in zip(*(part.keys for part in parts), strict=True)]
        attributes = [Cells.concatenate(cells) for cells in zip(*(part.attributes for part in parts), strict=True)]
        items = np.concatenate([part.items for part in parts])
        return ParsedRows(items, lengths, keys, attributes, lines, times, amounts)

    @property
    def _arrays(self) -> tuple[Any, ...]:
        return self.lengths, self.lines, self.times, self.amounts


def _taken(cells: Cells, rows: U32) -> Cells:
    if 16 * len(rows) > len(cells.texts):
        return cells[rows].compacted()
    used, codes = np.unique(np.append(np.uint32(0), cells.codes[rows]), return_inverse=True)
    return Cells(codes[1:].astype(np.uint32), cells.texts.take(used.astype(np.int64)))
