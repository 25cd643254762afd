"""How far in time a data set reaches."""

from peerd.mining.baskets import NO_TIME
from peerd.mining.window import DAY
from peerd.protocols.core.participant import Extent
from peerd.site.store.catalog import Snapshot


def extent_of(snapshot: Snapshot, now: int, since: int | None) -> Extent:
    """Times in the future are taken for mistakes, unless all are or the window begins there."""
    if snapshot.earliest is None or snapshot.latest is None:
        return Extent()
    # Local times that were read as UTC can be up to a day ahead of the clock.
    horizon = now + DAY
    is_shifted = max(snapshot.earliest, since or 0) > horizon
    latest = snapshot.latest if is_shifted else _latest_until(snapshot, horizon)
    # Where times are dates, a basket at midnight stands for its whole day.
    end = latest + DAY - 1 if latest % DAY == snapshot.earliest % DAY == 0 else latest
    return Extent(latest, end if snapshot.complete_until is None else max(end, snapshot.complete_until))


def _latest_until(snapshot: Snapshot, horizon: int) -> int:
    latest = NO_TIME
    for segment in snapshot.segments:
        if segment.latest is not None and segment.latest <= horizon:
            latest = max(latest, segment.latest)
        elif segment.earliest is not None and segment.earliest <= horizon:
            times = segment.times()
            latest = max(latest, times[times <= horizon].max())
    return int(latest)
