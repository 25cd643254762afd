"""Collects an input's blocks and partitions them among sites, on disk if there is more than one block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from peerd.kernels.arrays import U32
from peerd.mesh.basket_writer import fits_dat
from peerd.mesh.partition import SiteAssigner, positions_by_site
from peerd.mining.baskets import Baskets
from peerd.mining.renaming import register
from peerd.mining.rows import Rows
from peerd.packing.spill_list import Spill


@dataclass(frozen=True, eq=False)
class Piece:
    """One site's share of one block. It is a `levelwise.chunks.Part`, for a selection without a time window."""

    read: Callable[[], Baskets]
    baskets: int
    entries: int
    earliest: None = None
    latest: None = None
    timeless: int = 0
    columns: Sequence[str] = ()
    fields: Sequence[str] = ()

    def item_counts(self) -> tuple[Sequence[str], U32]:
        baskets = self.read()
        return baskets.names, baskets.item_counts()

    def load(self, times: bool = False, columns: Sequence[str] = (), customers: bool = False) -> Baskets:
        return self.read()


class SplitBaskets:
    def __init__(self) -> None:
        self.count = 0
        self.fits_dat = True
        self.template = Baskets(Rows.of([]), [])
        """No baskets, but the names and labels of all, and times if they have any."""
        self._codes: dict[str, int] = {}
        self._labels: dict[str, str] = {}
        self._blocks: list[Baskets] | Spill[Baskets] = []

    def add(self, block: Baskets) -> None:
        self.count += len(block)
        self.fits_dat = self.fits_dat and fits_dat(block)
        self._labels.update(block.labels)
        codes = register(block.names, self._codes)
        times = None if block.times is None else np.empty(0, np.int64)
        self.template = Baskets(Rows.of([]), list(self._codes), times, self._labels)
        if isinstance(held := self._blocks, list) and held:
            self._blocks = Spill()
            self._blocks.append(held.pop())
        self._blocks.append(Baskets(Rows(block.rows.offsets, codes[block.rows.values]), (), block.times))

    def partition(self, sites: int, split: str, seed: int, max_shuffled: int) -> list[list[Piece]]:
        """Each site's pieces, in the input's order."""
        assigner, blocks, self._blocks = SiteAssigner(self.count, sites, split, seed, max_shuffled), self._blocks, []
        stored: list[Baskets] | Spill[Baskets] = [] if isinstance(blocks, list) else Spill()
        pieces: list[list[Piece]] = [[] for _ in range(sites)]
        for block in blocks:
            for site, positions in enumerate(positions_by_site(assigner.take(len(block)), sites)):
                if not len(positions):
                    continue
                read = partial(self._named, stored, len(stored))
                stored.append(piece := block.take(positions))
                pieces[site].append(Piece(read, len(piece), len(piece.rows.values)))
        return pieces

    def _named(self, stored: list[Baskets] | Spill[Baskets], position: int) -> Baskets:
        return replace(stored[position], names=self.template.names)
