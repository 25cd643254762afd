"""Finds the frequent keys among those that sites hold, when there are far too many possible keys to list.

One-row count-min sketches come first: each key adds its count to one cell, so the keys of a cell that stays under σ
are infrequent. The keys that pass every sketch go into an invertible Bloom lookup table, from which the aggregator
reads their exact totals. All sizes follow from the totals, never from what one site holds.
"""

from dataclasses import dataclass, replace
from math import log

import numpy as np

from peerd import limits
from peerd.errors import BadMessageError, LimitError
from peerd.kernels.arrays import I64, U32, U64, Flags
from peerd.kernels.entropy import Decoder, Encoder
from peerd.protocols.coding.entropy_lists import read_positions, write_positions
from peerd.protocols.core.messages import Steps
from peerd.protocols.private import invertible_table, name_fragments
from peerd.protocols.private.masked_sums import MaskedSums

MAX_MASS = 2 ** (64 - name_fragments.FIELD_BITS) - 1

_MIN_CELLS = 64
_FIRST_CELLS = 4096
_GROWTH = 8
_MAX_SKETCH_CELLS = 1 << 26
# Each table is twice the last, and nearly all decode at the first try.
_MAX_TABLES = 10


@dataclass(frozen=True)
class _Plan:
    """What to sum next."""

    is_table: bool
    cells: int
    mass: int
    """Bounds the sum of all sites' counts of the keys that have passed so far."""


@dataclass(frozen=True)
class HeavyHitters:
    sums: MaskedSums
    aggregator: int
    min_count: int
    key_end: int
    """Every key is below this, which is at most 2**60."""

    def frequent(self, keys: U64, counts: U32, mass: int) -> Steps[tuple[I64, I64]]:
        """The frequent keys in ascending order, and their totals. All sites' counts sum to at most `mass`."""
        plan = _Plan(False, min(self._enough_cells(mass), _FIRST_CELLS), mass)
        while plan.mass >= self.min_count and not plan.is_table:
            passed, plan = yield from self._sketch(keys, counts, plan)
            keys, counts = keys[passed], counts[passed]
        if plan.mass < self.min_count:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        for _ in range(_MAX_TABLES):
            if found := (yield from self._sum_table(keys, counts, plan)):
                return found
            plan = replace(plan, cells=2 * plan.cells)
        with self.sums.participant.blaming(self.aggregator):
            raise BadMessageError("it decodes none of the tables that it sums")

    def _enough_cells(self, mass: int) -> int:
        """At most a quarter of this many cells can reach σ."""
        return max(4 * mass // self.min_count, _MIN_CELLS)

    def _sketch(self, keys: U64, counts: U32, plan: _Plan) -> Steps[tuple[Flags, _Plan]]:
        _check_size(plan.cells, _MAX_SKETCH_CELLS)
        places, cells = (
            invertible_table.hash_to_cells(keys, self.sums.step, plan.cells)[0],
            np.zeros(plan.cells, np.uint64),
        )
        np.add.at(cells, places, counts.astype(np.uint64))

        def write(totals: U64, encoder: Encoder) -> None:
            if totals.sum() > plan.mass:
                raise BadMessageError("the sites' sketches do not add up")
            passing = totals >= self.min_count
            following = self._next_plan(totals, passing)
            encoder.flags(passing)
            for number in (following.is_table, following.cells - 1, following.mass):
                encoder.size(number)

        def read(decoder: Decoder) -> tuple[Flags, _Plan]:
            passing, is_table = decoder.flags(plan.cells), bool(decoder.size(1))
            following = _Plan(is_table, 1 + decoder.size(_GROWTH * plan.cells), decoder.size(plan.mass))
            if is_table and following.cells % invertible_table.QUARTERS:
                raise BadMessageError("it asks for a table whose size is no multiple of four")
            return passing[places], following

        return (yield from self.sums.aggregate(self.aggregator, cells, plan.mass.bit_length(), write, read))

    def _next_plan(self, totals: U64, passing: Flags) -> _Plan:
        size, used, passed = len(totals), int(np.count_nonzero(totals)), int(np.count_nonzero(passing))
        mass = int(totals[passing].sum())
        if 2 * used > size:
            return _Plan(False, min(_GROWTH * size, max(size, self._enough_cells(mass))), mass)
        if 2 * passed < used and used > _MIN_CELLS:
            # So many keys were dropped that most of those left may have passed by sharing a cell.
            return _Plan(False, max(_GROWTH * passed, _MIN_CELLS), mass)
        # The share of empty cells tells how many keys went in.
        return _Plan(True, invertible_table.cells_for(-size * log(1 - used / size)), mass)

    def _sum_table(self, keys: U64, counts: U32, plan: _Plan) -> Steps[tuple[I64, I64] | None]:
        _check_size(plan.cells, limits.MAX_ITEMSETS_PER_LEVEL)
        step = self.sums.step

        def write(totals: U64, encoder: Encoder) -> int:
            peeled = invertible_table.peel(totals, step)
            encoder.size(peeled is not None)
            if peeled is None:
                return 0
            frequent = peeled[1] >= self.min_count
            if (peeled[0] >= self.key_end).any() or (peeled[1] > plan.mass).any():
                raise BadMessageError("the sites' tables hold a key or a count that cannot be")
            write_positions(encoder, peeled[0][frequent].astype(np.int64))
            encoder.numbers(peeled[1][frequent].astype(np.int64) - self.min_count)
            return int(np.count_nonzero(frequent))

        def read(decoder: Decoder) -> tuple[I64, I64] | None:
            if not decoder.size(1):
                return None
            found = read_positions(decoder, self.key_end, plan.cells)
            return found, decoder.numbers(len(found), plan.mass - self.min_count) + self.min_count

        mine = invertible_table.build(keys, counts, step, plan.cells)
        return (
            yield from self.sums.aggregate(self.aggregator, mine, invertible_table.widths_of(plan.mass), write, read)
        )


def _check_size(cells: int, maximum: int) -> None:
    if cells > maximum:
        raise LimitError("too many items or pairs may be frequent for a private round. Raise the support.")
