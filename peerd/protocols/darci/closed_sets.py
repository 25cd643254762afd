"""DARCI's LFCI, a site's local frequent closed itemsets: how they are sent, and the supports that they imply."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from peerd import limits
from peerd.errors import BadMessageError, LimitError
from peerd.kernels import supersets, varint_lists
from peerd.kernels.arrays import I64, U32
from peerd.kernels.parallel import map_tasks
from peerd.kernels.tiers import tuned
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.rows import Rows
from peerd.protocols.coding.payload import Reader
from peerd.protocols.coding.varint_lists import pack_counts, pack_size, read_counts, read_size
from peerd.protocols.core.level import Supports

_NOWHERE = np.iinfo(np.uint32).max


def pack_closed_sets(itemsets: Rows, counts: U32, item_count: int, min_count: int) -> tuple[bytes, int]:
    """Packs those of two items or more. Returns the payload and their number."""
    rows = np.flatnonzero(itemsets.lengths() >= 2)
    varint_lists.tree_order(itemsets.offsets, itemsets.values, rows)
    tree = varint_lists.pack_tree(itemsets.offsets, itemsets.values, rows, item_count)
    return pack_size(len(rows)) + tree + pack_counts(counts[rows], min_count), len(rows)


@dataclass(frozen=True, eq=False)
class ClosedSets:
    """One site's LFCI as a prefix tree, by falling count, so that an itemset's support is its first superset's."""

    parents: U32
    items: U32
    ends: U32
    counts: U32

    @staticmethod
    def read(reader: Reader, item_count: int, max_count: int, min_count: int) -> "ClosedSets":
        size = read_size(reader)
        if size > limits.MAX_LOCAL_CLOSED_ITEMSETS:
            raise BadMessageError("it lists more closed itemsets than a site may")
        parents, items, ends, reader.at = varint_lists.read_tree(reader.payload, reader.at, size, item_count)
        listed = np.sort((~read_counts(reader, size, max_count, min_count)).astype(np.uint64) << 32 | ends)
        return ClosedSets(parents, items, listed.astype(np.uint32), ~(listed >> 32).astype(np.uint32))

    def __len__(self) -> int:
        return len(self.ends)


@dataclass(frozen=True, eq=False)
class DerivedSupports:
    """What all sites' closed sets say about one level's candidates."""

    closed_sets: Mapping[int, ClosedSets]
    found: Mapping[int, tuple[I64, U32]]
    """By site: the candidates that are frequent there, and the first closed set that holds each."""

    @staticmethod
    def of_pairs(closed_sets: Mapping[int, ClosedSets], pairs: Candidates) -> "DerivedSupports":
        # One long closed set is a few bytes, and holds the square of its length in pairs.
        max_pairs = limits.MAX_CANDIDATES_PER_LEVEL // 2 // len(closed_sets)

        def look_up(closed: ClosedSets) -> tuple[I64, U32]:
            search = tuned(supersets.first_with_pairs)
            found = search(closed.parents, closed.items, closed.ends, len(pairs.levels[0]), max_pairs)
            if found is None:
                raise LimitError(
                    "the sites' closed itemsets hold too many pairs. Raise the support, or use --protocol lean."
                )
            return pairs.positions(found[0]), found[1]

        return DerivedSupports(
            closed_sets, dict(zip(closed_sets, map_tasks(look_up, closed_sets.values()), strict=True))
        )

    def following(self, frequent: I64, candidates: Candidates) -> "DerivedSupports":
        """For the candidates made from those at the positions `frequent` of this level."""
        blocks = [(block, candidates.itemsets(block), candidates.subsets(block)) for block in candidates.spans()]

        def look_up(site: int) -> tuple[I64, U32]:
            closed, (positions, firsts) = self.closed_sets[site], self.found[site]
            rows = np.searchsorted(frequent, positions) % len(frequent)
            kept = frequent[rows] == positions
            first_with_subset = np.full(len(frequent), _NOWHERE, np.uint32)
            first_with_subset[rows[kept]] = firsts[kept]
            search = tuned(supersets.first_with_itemsets)
            tree = closed.parents, closed.items, closed.ends, len(candidates.levels[0])
            firsts = np.concatenate([search(*tree, *block[1:], first_with_subset) for block in blocks])
            positions = np.flatnonzero(firsts != _NOWHERE)
            return positions, firsts[positions]

        return DerivedSupports(self.closed_sets, dict(zip(self.found, map_tasks(look_up, self.found), strict=True)))

    def supports(self) -> dict[int, Supports]:
        return {
            site: Supports(positions, self.closed_sets[site].counts[firsts])
            for site, (positions, firsts) in self.found.items()
        }
