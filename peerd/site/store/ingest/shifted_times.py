"""Refuses an overlap that neither ids nor exact times show: the seconds were lost, or the zone differs.

Take the baskets whose items occur once on the days that the input and the data set share. Between independent sales, at
most 1/e of one side's occur once on the other side too, however few products there are. In a repeat nearly all do.
"""

from collections.abc import Sequence

import numpy as np

from peerd.kernels.arrays import I64, U64
from peerd.mining.baskets import NO_TIME
from peerd.mining.window import DAY
from peerd.site.store import hashes
from peerd.site.store.ingest.join import Entry

# Chance passes this share plus this number less than once in a hundred times at its worst.
_SHARE, _MARGIN = 0.6, 2
_MOST_COMPARED = 1 << 20


def repeats_at_other_times(own: Sequence[Entry], earlier: Sequence[Entry]) -> I64 | None:
    """The days that they share, if `own` repeats the baskets of `earlier` on them."""
    own = [entry for entry in own if entry.unsettled().any()]
    reaches = [reach for entry in own if (reach := _reach(entry))]
    start, end = min((first for first, _ in reaches), default=0), max((last for _, last in reaches), default=-1)
    earlier = [entry for entry in earlier if (reach := _reach(entry)) and reach[0] <= end and reach[1] >= start]
    if not reaches or not earlier:
        return None
    days = np.intersect1d(_days(own), _days(earlier))
    # Sampling by the items keeps or drops all of a basket's likes together.
    one_in = 1 + sum(entry.segment.baskets for entry in (*own, *earlier)) // _MOST_COMPARED
    new, old = (_singles(side, days, one_in) for side in (own, earlier))
    return days if len(np.intersect1d(new, old)) >= _SHARE * min(len(new), len(old)) + _MARGIN else None


def _reach(entry: Entry) -> tuple[int, int] | None:
    """A time at midnight may be a date, which stands for its whole day."""
    span = entry.times()
    if span is None:
        return None
    return span[0], span[1] if span[1] % DAY else span[1] + DAY - 1


def _days(entries: Sequence[Entry]) -> I64:
    times = (entry.segment.times()[entry.unsettled()] for entry in entries)
    return np.concatenate([np.unique(some[some != NO_TIME] // DAY) for some in times])


def _singles(entries: Sequence[Entry], days: I64, one_in: int) -> U64:
    pieces = [np.empty(0, np.uint64)]
    for entry in entries:
        if (chosen := entry.unsettled() & np.isin(entry.segment.times() // DAY, days)).any():
            items = hashes.of_items(entry.segment.load())[chosen]
            pieces.append(items[items % np.uint64(one_in) == 0])
    distinct, counts = np.unique(np.concatenate(pieces), return_counts=True)
    singles: U64 = distinct[counts == 1]
    return singles
