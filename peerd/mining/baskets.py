"""Baskets in flat arrays: what readers make, stores keep and kernels count."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from peerd.kernels.arrays import I64, U32
from peerd.mining.rows import Rows

NO_TIME = np.iinfo(np.int64).min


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

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: I64) -> "Baskets":
        times = None if self.times is None else self.times[positions]
        return replace(self, rows=self.rows.take(positions), times=times)

    def slice(self, start: int, stop: int) -> "Baskets":
        times = None if self.times is None else self.times[start:stop]
        return replace(self, rows=self.rows.slice(start, stop), times=times)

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
        return Baskets(Rows.concatenate(renamed), list(positions), times, pooled_labels(parts))


def pooled_labels(parts: Sequence[Baskets]) -> Mapping[str, str]:
    """Where the parts disagree, an item gets the label that most of its baskets have."""
    if all(part.labels == parts[0].labels for part in parts):
        return parts[0].labels if parts else {}
    votes: Counter[tuple[str, str]] = Counter()
    for part in parts:
        counts = zip(part.names, part.item_counts().tolist(), strict=True)
        votes.update({(name, part.labels[name]): count for name, count in counts if name in part.labels})
    return dict(sorted(votes, key=lambda pair: (votes[pair], pair)))
