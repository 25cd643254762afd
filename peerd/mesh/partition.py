"""Partitions baskets among sites: in contiguous blocks, or by WBDM's stratified sampling."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from peerd.errors import InputError
from peerd.kernels.arrays import I64, U32
from peerd.mining.baskets import Baskets
from peerd.readers.formats.matrices import group_by_row

SPLITS = ("stratified", "contiguous")
MAX_SITES = 10_000


def site_names(sites: int) -> list[str]:
    return [f"site-{number:0{len(str(sites))}}" for number in range(1, sites + 1)]


def check_split(sites: int, split: str, seed: int) -> None:
    if not 1 <= sites <= MAX_SITES:
        raise InputError(f"--sites must be from 1 to {MAX_SITES:,}, not {sites}")
    if split not in SPLITS:
        raise InputError(f"--split is {' or '.join(SPLITS)}, not {split!r}")
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}")


class SiteAssigner:
    """Gives each basket in turn a site. Sites' sizes differ by at most one, within each stratum too.

    A stratum of more than `max_shuffled` baskets is cut into smaller strata, which bounds the memory.
    """

    def __init__(self, baskets: int, sites: int, split: str, seed: int, max_shuffled: int) -> None:
        check_split(sites, split, seed)
        self._runs = self._assign(baskets, sites, split, seed, max_shuffled)
        self._left: U32 = np.empty(0, np.uint32)

    @staticmethod
    def _assign(baskets: int, sites: int, split: str, seed: int, max_shuffled: int) -> Iterator[U32]:
        random = np.random.default_rng(seed)
        for stratum, (first, end) in enumerate(pairwise(baskets * bound // sites for bound in range(sites + 1))):
            for start in range(first, end, max_shuffled):
                assigned = np.full(min(max_shuffled, end - start), stratum, np.uint32)
                if split == "stratified":
                    # Round-robin assignment continues from one stratum to the next, which spreads the remainders.
                    assigned[random.permutation(len(assigned))] = np.arange(start, start + len(assigned)) % sites
                yield assigned

    def take(self, count: int) -> U32:
        """The sites of the next `count` baskets."""
        taken = [self._left[:0]]
        while count:
            self._left = self._left if len(self._left) else next(self._runs)
            taken.append(self._left[:count])
            self._left, count = self._left[count:], count - len(taken[-1])
        return np.concatenate(taken)


def positions_by_site(site_of_basket: U32, sites: int) -> list[I64]:
    groups = group_by_row(site_of_basket, np.arange(len(site_of_basket), dtype=np.uint32), sites)
    return np.split(groups.values.astype(np.int64), groups.offsets[1:-1])


def site_positions(baskets: int, sites: int, split: str, seed: int) -> list[I64]:
    """The ascending positions of each site's baskets."""
    return positions_by_site(SiteAssigner(baskets, sites, split, seed, max(baskets, 1)).take(baskets), sites)


def deal(baskets: Baskets, sites: int, split: str = "stratified", seed: int = 0) -> dict[str, Baskets]:
    parts = [baskets.take(positions) for positions in site_positions(len(baskets), sites, split, seed)]
    return dict(zip(site_names(sites), parts, strict=True))
