"""Partitions baskets among sites: in contiguous blocks, or by WBDM's stratified sampling."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from peerd.errors import InputError
from peerd.kernels.arrays import I64
from peerd.mining.baskets import Baskets

SPLITS = ("stratified", "contiguous")
MAX_SITES = 10_000


def site_names(sites: int) -> list[str]:
    return [f"site-{number:0{len(str(sites))}}" for number in range(1, sites + 1)]


def site_positions(baskets: int, sites: int, split: str, seed: int) -> Iterator[I64]:
    """The ascending positions of each site's baskets. Sizes differ by at most one, within each stratum too."""
    if not 1 <= sites <= MAX_SITES:
        raise InputError(f"--sites must be from 1 to {MAX_SITES:,}, not {sites}")
    if split not in SPLITS:
        raise InputError(f"--split is {' or '.join(SPLITS)}, not {split!r}")
    if seed < 0:
        raise InputError(f"--seed must be 0 or more, not {seed}")
    strata = pairwise(baskets * stratum // sites for stratum in range(sites + 1))
    if split == "contiguous":
        return (np.arange(start, stop) for start, stop in strata)
    # Round-robin assignment continues from one stratum to the next, which spreads the remainders.
    order, random = np.arange(baskets), np.random.default_rng(seed)
    for start, stop in strata:
        random.shuffle(order[start:stop])
    return (np.sort(order[site::sites]) for site in range(sites))


def deal(baskets: Baskets, sites: int, split: str = "stratified", seed: int = 0) -> dict[str, Baskets]:
    parts = [baskets.take(positions) for positions in site_positions(len(baskets), sites, split, seed)]
    return dict(zip(site_names(sites), parts, strict=True))
