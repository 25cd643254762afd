"""Baskets in flat arrays: what readers make, stores keep and kernels count."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from peerd.kernels import rows as kernel
from peerd.kernels.arrays import I64, U32
from peerd.mining.cells import Cells
from peerd.mining.rows import Rows
from peerd.mining.texts import Texts

NO_TIME = np.iinfo(np.int64).min
ID_SEPARATOR = "\x1f"
AMOUNT_SCALE = 10**6


@dataclass(frozen=True, eq=False)
class Baskets:
    """Row b of `rows` is basket b: positions in `names`, in any order, none twice. It may be empty."""

    rows: Rows
    names: Sequence[str]
    """Distinct, trimmed and NFC. A name need not occur in any basket."""
    times: I64 | None = None
    """Microseconds since 1970 UTC, or NO_TIME; None when no basket has a time."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """What to show in place of a name. Labels play no part in mining."""

    ids: Texts | None = None
    """A composite id has its parts joined by ID_SEPARATOR. An empty one is no id."""
    customers: Cells | None = None
    columns: Mapping[str, Cells] = field(default_factory=dict)
    """The kept columns, by name: a cell for each basket, as text."""
    amounts: I64 | None = None
    """From the value column: for each of `rows.values`, that item's value in its basket, in 1 / AMOUNT_SCALE."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: I64) -> "Baskets":
        rows, amounts = self.rows.take(positions), self.amounts
        if amounts is not None:
            amounts = kernel.gather(amounts, self.rows.offsets[:-1][positions], rows.offsets)
        return self._part(positions, rows, self.ids and self.ids.take(positions), amounts)

    def slice(self, start: int, stop: int) -> "Baskets":
        stop, offsets = min(stop, len(self)), self.rows.offsets
        amounts = None if self.amounts is None else self.amounts[offsets[start] : offsets[stop]]
        return self._part(
            np.s_[start:stop], self.rows.slice(start, stop), self.ids and self.ids.slice(start, stop), amounts
        )

    def _part(self, chosen: Any, rows: Rows, ids: Texts | None, amounts: I64 | None) -> "Baskets":
        times = None if self.times is None else self.times[chosen]
        customers = None if self.customers is None else self.customers[chosen]
        columns = {name: cells[chosen] for name, cells in self.columns.items()}
        return Baskets(rows, self.names, times, self.labels, ids, customers, columns, amounts)

    def item_counts(self) -> U32:
        """How many baskets hold each name."""
        return self.rows.value_counts(len(self.names))

    @staticmethod
    def concatenate(parts: Sequence["Baskets"]) -> "Baskets":
        """The baskets of all parts, in order, over the union of their names."""
        if len(parts) == 1:
            return parts[0]
        positions: dict[str, int] = {}
        renamed = []
        for part in parts:
            moved = np.array([positions.setdefault(name, len(positions)) for name in part.names], np.uint32)
            renamed.append(Rows(part.rows.offsets, moved[part.rows.values]))
        times = None
        if any(part.times is not None for part in parts):
            times = np.concatenate([np.full(len(p), NO_TIME) if p.times is None else p.times for p in parts])
        return Baskets(Rows.concatenate(renamed), list(positions), times, pooled_labels(parts), **_shared_fields(parts))


def _shared_fields(parts: Sequence[Baskets]) -> dict[str, Any]:
    """Ids, customers, amounts and each kept column, where every part has them."""
    fields: dict[str, Any] = {}
    for name, join in ("ids", Texts.concatenate), ("customers", Cells.concatenate), ("amounts", np.concatenate):
        values = [getattr(part, name) for part in parts]
        fields[name] = join(values) if values and all(value is not None for value in values) else None
    names = [name for part in parts[:1] for name in part.columns if all(name in other.columns for other in parts)]
    return fields | {"columns": {name: Cells.concatenate([part.columns[name] for part in parts]) for name in names}}


class NamedItems(Protocol):
    """The items of some baskets, which need not be in memory."""

    @property
    def names(self) -> Sequence[str]: ...
    @property
    def labels(self) -> Mapping[str, str]: ...
    def item_counts(self) -> U32: ...


def pooled_labels(parts: Sequence[NamedItems]) -> Mapping[str, str]:
    """Where the parts disagree, an item gets the label that most of its baskets have."""
    if all(part.labels == parts[0].labels for part in parts):
        return parts[0].labels if parts else {}
    votes: Counter[tuple[str, str]] = Counter()
    for part in parts:
        counts = zip(part.names, part.item_counts().tolist(), strict=True)
        votes.update({(name, part.labels[name]): count for name, count in counts if name in part.labels})
    return dict(sorted(votes, key=lambda pair: (votes[pair], pair)))
