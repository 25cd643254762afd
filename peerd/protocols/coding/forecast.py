"""What every site expects of a candidate's count, from the global counts of its subsets.

Let x and y be the items that a candidate X can lose with the smallest gain in count. The baskets that hold the rest of
X form a 2 × 2 contingency table of x and y. The subsets' counts give its margins, so any one cell gives the count of X,
and the cell expected to be smallest is sent in its place. Cells add up over sites as counts do, so an aggregator
can sum them without knowing any site's counts of the subsets.
"""

from dataclasses import dataclass

import numpy as np

from peerd.kernels import forecasting
from peerd.kernels.arrays import I64, U8, U32, Flags
from peerd.kernels.parallel import map_tasks, spans
from peerd.mining.levelwise.candidates import Candidates

_ROWS_PER_THREAD = 50_000


@dataclass(frozen=True, eq=False)
class Forecast:
    """Each array has a row per candidate."""

    anchors: U32
    """The rows of X - x and X - y in the last level, and of X - x - y in the one before."""
    estimates: U32
    """The count if x and y were independent; for a triple, if they were as correlated as they are overall."""
    ceilings: U32
    """The lowest count among the subsets."""
    pivots: I64
    """The count at which the cell would be 0."""
    contexts: U8
    """For the coder: which cell is sent, and its expected size."""
    odds: U8
    """Grows by 4 when the estimate doubles, and is EVEN_ODDS where that is σ."""

    EVEN_ODDS = 64

    @staticmethod
    def of_items(size: int, baskets: int) -> "Forecast":
        """For items, which have no subsets to go by."""
        ceilings, zeros = np.full(size, baskets, np.uint32), np.zeros(size, np.uint8)
        return Forecast(np.zeros((size, 3), np.uint32), ceilings, ceilings, np.zeros(size, np.int64), zeros, zeros)

    @staticmethod
    def of(candidates: Candidates, subsets: U32, min_count: int) -> "Forecast":
        """For the candidates with these `Candidates.subsets`."""
        size, levels = len(subsets), candidates.levels
        shorter = levels[-2].counts if len(levels) > 1 else np.array([candidates.baskets], np.uint32)
        forecast = Forecast(
            anchors=np.empty((size, 3), np.uint32),
            estimates=np.empty(size, np.uint32),
            ceilings=np.empty(size, np.uint32),
            pivots=np.empty(size, np.int64),
            contexts=np.empty(size, np.uint8),
            odds=np.empty(size, np.uint8),
        )
        known = candidates.parent_subsets, levels[-1].counts, shorter, candidates.baskets, min_count
        map_tasks(
            lambda part: forecasting.forecast(subsets[part], *known, *vars(forecast[part]).values()),
            [slice(*span) for span in spans(size, _ROWS_PER_THREAD)],
        )
        return forecast

    def __len__(self) -> int:
        return len(self.contexts)

    def __getitem__(self, rows: slice) -> "Forecast":
        return Forecast(*(column[rows] for column in vars(self).values()))

    def pivots_by(self, counts: U32, shorter_counts: U32) -> I64:
        """The pivots by other counts of the last level and the one before, such as a site's own."""
        pivots = np.empty(len(self), np.int64)
        forecasting.pivots(self.anchors, self.contexts, counts, shorter_counts, pivots)
        return pivots


def is_count(contexts: U8) -> Flags:
    """Where the cell that is sent is the count itself."""
    return contexts < 1 << 6


def cells_of(counts: U32 | I64, pivots: I64) -> I64:
    cells: I64 = np.subtract(counts, pivots)
    np.abs(cells, out=cells)
    return cells


def counts_of(cells: I64, pivots: I64, contexts: U8) -> I64:
    # The cell of the baskets that lack only x shrinks as the count grows. The other two grow with it.
    counts = cells * (1 - 2 * (contexts >> 6 & 1).view(np.int8))
    counts += pivots
    return counts
