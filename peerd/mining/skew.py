"""How evenly frequent itemsets are spread over sites: data skew and workload balance, which WBDM aims to even out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from peerd.errors import LimitError
from peerd.kernels.arrays import F64, I64, U32
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.counter import Counter
from peerd.mining.levelwise.lattice import ranked
from peerd.mining.thresholds import Threshold

MAX_ITEMSETS = 10_000_000


@dataclass(frozen=True)
class Spread:
    """Both run from 0 to 1. They are None with one site, with no frequent itemset, or with too many to go through."""

    skew: float | None = None
    """0 when every itemset is equally common at all sites, 1 when each is at one site alone."""
    balance: float | None = None
    """1 when all sites hold the same amount of frequent itemsets, 0 when one site holds it all."""


def spread_of_counts(blocks: Iterable[U32 | I64]) -> Spread:
    """Each block has a row per site and a column per frequent itemset. Itemsets weigh as much as their support."""
    workloads, weighted_entropy = np.zeros(1), 0.0
    for counts in blocks:
        if len(counts) < 2:
            return Spread()
        workloads = workloads + counts.sum(axis=1)
        # With c a site's count and C their sum, C · H(c / C) = C log C − Σ c log c.
        weighted_entropy += _sum_x_log_x(counts.sum(axis=0)) - sum(map(_sum_x_log_x, counts))
    if not workloads.any():
        return Spread()
    max_entropy = np.log(len(workloads))
    skew = 1 - weighted_entropy / workloads.sum() / max_entropy
    balance = -_sum_x_log_x(workloads / workloads.sum()) / max_entropy
    # Rounding removes floating-point error, and adding 0 turns -0.0 into 0.0.
    return Spread(round(float(skew), 9) + 0.0, round(float(balance), 9) + 0.0)


def spread(sites: Sequence[Counter], threshold: Threshold | None = None, max_len: int | None = None) -> Spread:
    """Over the frequent itemsets of up to `max_len` items; with no threshold, over all single items."""
    if threshold is None:
        threshold, max_len = Threshold(1), 1
    try:
        return spread_of_counts(_counts_by_level(sites, threshold, max_len))
    except LimitError:
        return Spread()


def _sum_x_log_x(values: F64 | I64 | U32) -> float:
    held = values[values > 0].astype(np.float64)
    return float(np.sum(held * np.log(held)))


def _counts_by_level(sites: Sequence[Counter], threshold: Threshold, max_len: int | None) -> Iterator[U32]:
    baskets = sum(site.size for site in sites)
    min_count = threshold.overall(baskets)
    local_min_counts = [threshold.local(site.size, baskets) for site in sites]
    names = sorted(set().union(*(site.names for site in sites)))
    counts = np.array([site.counts_of(names) for site in sites])
    order = ranked(names, counts.sum(axis=0), min_count)
    yield counts[:, order]
    views = [site.ranked([names[position] for position in order], min_count) for site in sites]
    candidates, itemsets = Candidates.pairs(counts.sum(axis=0)[order], baskets, max_len), 0
    while len(candidates):
        itemsets += len(candidates.levels[-1])
        # Most candidates past the pairs turn out frequent when there are this many.
        if itemsets + (candidates.length > 2) * len(candidates) > MAX_ITEMSETS:
            raise LimitError("the frequent itemsets are too many to go through")
        local = [view.count(candidates) for view in views]
        locally_frequent = [site.at_least(count)[0] for site, count in zip(local, local_min_counts, strict=True)]
        positions = np.sort(np.concatenate(locally_frequent))
        positions = positions[np.diff(positions, prepend=-1) > 0]
        counts = np.array([site.at(positions) for site in local])
        totals = counts.sum(axis=0)
        frequent = totals >= min_count
        yield counts[:, frequent]
        candidates = candidates.following(positions[frequent], totals[frequent])
