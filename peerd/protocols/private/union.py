"""Publishes the union of the sites' keys, but not who holds which, through a sum of invertible Bloom lookup tables.

Each key goes into one cell of each quarter (Goodrich and Mitzenmacher), as a weight and its two weighted limbs. Peeling
decodes the sum: a cell with one key yields that key, and removing the key from its other cells exposes more.
"""

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels.arrays import U32, U64
from peerd.kernels.entropy import Decoder, Encoder
from peerd.kernels.parallel import checkpoint
from peerd.protocols.core.messages import Steps
from peerd.protocols.private.masked_sums import MaskedSums
from peerd.protocols.private.streams import blocks_of, hash_to_cells, random_words
from peerd.protocols.private.weighted_copies import recover

_QUARTERS = 4
_LIMB = np.uint64(32)
# Peeling needs 1.3 cells a key, and more than that in a small table.
_CELLS_PER_KEY = 1.42
_SPARE_CELLS = 48
# Where many are nominated, few of them may pass.
_FIRST_KEYS = 1024
_NOMINEES_PER_KEY = 16


def union_of(sums: MaskedSums, keys: U64, most: int) -> Steps[U64]:
    """In ascending order. No site has more than `most` keys."""
    participant, expected = sums.participant, max(min(most, _FIRST_KEYS), most // _NOMINEES_PER_KEY)
    while expected <= 4 * most * len(participant.sites):
        if (found := (yield from _sum_tables(sums, keys, cells_for(expected)))) is not None:
            return found
        expected *= 2
    with participant.blaming(participant.starter):
        raise BadMessageError("it decodes none of the tables that it sums")


def _sum_tables(sums: MaskedSums, keys: U64, cells: int) -> Steps[U64 | None]:
    seed = sums.step.to_bytes(16, "little")

    def write(totals: U64, encoder: Encoder) -> None:
        found = peel(totals, seed)
        encoder.size(found is not None)
        if found is not None:
            # Sorted hashes lie close in their high limbs, and positions in their low ones.
            high, low = (found >> _LIMB).astype(np.int64), found.astype(np.uint32).astype(np.int64)
            high_gaps = np.diff(high, prepend=0)
            encoder.size(len(found))
            encoder.numbers(high_gaps)
            encoder.numbers(np.diff(low, prepend=0).astype(np.uint32))

    def read(decoder: Decoder) -> U64 | None:
        if not decoder.size(1):
            return None
        size = decoder.size(cells)
        high, low = (np.cumsum(decoder.numbers(size, 2**32 - 1)).astype(np.uint32) for _ in range(2))
        found: U64 = high.astype(np.uint64) << _LIMB | low
        if (found[1:] <= found[:-1]).any():
            raise BadMessageError("its keys do not ascend")
        return found

    return (yield from sums.aggregate(build(keys, random_words(sums.participant, len(keys)), seed, cells), write, read))


def cells_for(keys: int) -> int:
    return _QUARTERS * int((_CELLS_PER_KEY * keys + _SPARE_CELLS) / _QUARTERS)


def build(keys: U64, weights: U64, seed: bytes, cells: int) -> U64:
    """The table, with a column for each cell."""
    table = np.zeros((3, cells), np.uint64)
    _enter(np.add, table, keys, weights, seed)
    return table


def peel(table: U64, seed: bytes) -> U64 | None:
    """The keys in ascending order, or None if the table is too full. It empties the table."""
    found = [np.empty(0, np.uint64)]
    changed, room = np.flatnonzero(table[0]), table.shape[1]
    # A sound table holds no more keys than cells, but a damaged one might yield keys for ever.
    while len(changed) and room >= 0:
        cells = table.take(changed, axis=1)
        (low, high), alike = recover(cells[1:], cells[0])
        alone = alike.all(axis=0)
        keys, first = np.unique((high << _LIMB | low)[alone], return_index=True)
        found.append(keys)
        touched = np.zeros(table.shape[1], bool)
        touched[_enter(np.subtract, table, keys, cells[0][alone][first], seed)] = True
        changed, room = np.flatnonzero(touched & (table[0] > 0)), room - len(keys)
    return None if table.any() else np.unique(np.concatenate(found))


def _enter(operation: np.ufunc, table: U64, keys: U64, weights: U64, seed: bytes) -> U32:
    """Returns the cells that changed."""
    places = hash_to_cells(seed, blocks_of(keys), _QUARTERS, table.shape[1])
    for row, amounts in zip(table, [weights, weights * keys.astype(np.uint32), weights * (keys >> _LIMB)], strict=True):
        operation.at(row, places.ravel(), amounts.repeat(_QUARTERS))
        checkpoint()
    return places
