"""Keeps the baskets of a span of time."""

import numpy as np

from peerd.errors import InputError
from peerd.mining.baskets import NO_TIME, Baskets


def within(baskets: Baskets, since: int | None, until: int | None) -> Baskets:
    """The baskets in [since, until)."""
    if (since is None and until is None) or not len(baskets):
        return baskets
    times = baskets.times
    timeless = len(baskets) if times is None else np.count_nonzero(times == NO_TIME)
    if times is None or timeless:
        raise InputError(
            f"--since and --until need a time for every basket, but {timeless:,} of {len(baskets):,} have none. "
            "Read them with --time-column."
        )
    inside = np.ones(len(baskets), bool)
    if since is not None:
        inside &= times >= since
    if until is not None:
        inside &= times < until
    return baskets.take(np.flatnonzero(inside))
