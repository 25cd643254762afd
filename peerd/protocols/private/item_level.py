"""Level 1: finds the frequent items by their salted hashes, and only then recovers their names.

A name is summed like a count: each site contributes it once for every basket that holds it, and the aggregator
divides by the total. A collision on a frequent hash is always detected, and the search starts again with another salt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from peerd import limits
from peerd.errors import BadMessageError
from peerd.kernels.arrays import I64, U8, U32, U64
from peerd.kernels.entropy import Decoder, Encoder
from peerd.mining.rows import offsets_of
from peerd.protocols.coding.entropy_lists import read_sorted_names, write_names
from peerd.protocols.core.messages import Kind, Message, Send, Steps
from peerd.protocols.core.roster import Roster
from peerd.protocols.private import name_fragments
from peerd.protocols.private.heavy_hitters import MAX_MASS, HeavyHitters
from peerd.protocols.private.masked_sums import MaskedSums, widths_for
from peerd.protocols.private.name_fragments import FRAGMENT_BYTES
from peerd.protocols.private.scalar_sums import total_of

_KEY_BITS = 60
_SALT_BYTES = 16
_MAX_SALTS = 5


def hash_names(names: Sequence[bytes], salt: bytes) -> U64:
    """Two words a name: one for its key, and one to tell apart the names that share a key."""
    hashes = b"".join([blake2b(name, digest_size=16, salt=salt).digest() for name in names])
    return np.frombuffer(hashes, "<u8").reshape(-1, 2)


def frequent_items(sums: MaskedSums, roster: Roster, aggregator: int) -> Steps[tuple[list[str], I64]]:
    """The names in sorted order, and their totals."""
    participant, counter = sums.participant, sums.participant.counter
    held = np.flatnonzero(counter.item_counts)
    names, counts = [counter.names[at].encode() for at in held.tolist()], counter.item_counts[held]
    if participant.me == aggregator:
        yield Send(participant.everyone, Message(Kind.SEED, 1, participant.random_bytes(_SALT_BYTES)))
    mass = yield from total_of(sums, aggregator, int(counts.sum()), maximum=MAX_MASS)
    salt = yield from participant.receive(aggregator, Kind.SEED, 1, lambda _, reader: reader.take(_SALT_BYTES))
    for attempt in range(_MAX_SALTS):
        hashes = hash_names(names, blake2b(bytes([attempt]), digest_size=_SALT_BYTES, key=salt).digest())
        keys = hashes[:, 0] >> np.uint64(64 - _KEY_BITS)
        search = HeavyHitters(sums, aggregator, roster.min_count, 1 << _KEY_BITS)
        found, totals = yield from search.frequent(keys, counts, mass)
        if not len(found):
            return [], totals
        mine = np.flatnonzero(np.isin(keys.view(np.int64), found))
        rows = np.searchsorted(found, keys[mine].view(np.int64))
        own_names = [names[at] for at in mine.tolist()]
        recovery = _NameRecovery(sums, aggregator, roster, totals, rows, own_names, counts[mine])
        # A count above the number of baskets is that of several names.
        lengths = (yield from recovery.lengths(hashes[mine, 1])) if totals.max() <= roster.baskets else None
        if lengths is not None and (recovered := (yield from recovery.names(lengths))):
            return recovered
    with participant.blaming(aggregator):
        raise BadMessageError("it finds names that share a hash under every salt")


@dataclass(frozen=True, eq=False)
class _NameRecovery:
    """Sums the names' lengths, then the names. Both return None if two names share a frequent key."""

    sums: MaskedSums
    aggregator: int
    roster: Roster
    totals: I64
    """Of the frequent keys."""
    rows: I64
    """For each of `own_names`, which of those keys it has."""
    own_names: Sequence[bytes]
    own_counts: U32

    def lengths(self, second_hashes: U64) -> Steps[I64 | None]:
        """The second hash is summed too, so that a rare name which shares a key is detected before it would be sent."""
        mine = np.empty((len(self.rows), FRAGMENT_BYTES), np.uint8)
        mine[:, :2] = np.array([len(name) for name in self.own_names], "<u2").view(np.uint8).reshape(-1, 2)
        mine[:, 2:] = second_hashes.astype("<u8").view(np.uint8).reshape(-1, 8)[:, 1:]

        def write(sums: U64, encoder: Encoder) -> None:
            octets, alike = name_fragments.recover(sums, self.totals.astype(np.uint64))
            encoder.size(bool(alike.all()))
            if alike.all():
                encoder.numbers(np.ascontiguousarray(octets[:, :2]).view("<u2").ravel())

        def read(decoder: Decoder) -> I64 | None:
            return decoder.numbers(len(self.totals), limits.MAX_ITEM_BYTES) if decoder.size(1) else None

        values, widths = _weighted(mine, self.rows, self.own_counts, self.totals)
        return (yield from self.sums.aggregate(self.aggregator, values, widths, write, read))

    def names(self, lengths: I64) -> Steps[tuple[list[str], I64] | None]:
        sizes = -(-lengths // FRAGMENT_BYTES)
        starts, copies, own_sizes = offsets_of(sizes), np.repeat(self.totals, sizes), sizes[self.rows]
        padded_sizes = (own_sizes * FRAGMENT_BYTES).tolist()
        padded = b"".join(
            [name[:size].ljust(size, b"\0") for name, size in zip(self.own_names, padded_sizes, strict=True)]
        )
        mine = np.frombuffer(padded, np.uint8).reshape(-1, FRAGMENT_BYTES)
        places = np.arange(len(mine)) + np.repeat(starts[self.rows] - offsets_of(own_sizes)[:-1], own_sizes)

        def write(sums: U64, encoder: Encoder) -> int:
            octets, alike = name_fragments.recover(sums, copies.astype(np.uint64))
            encoder.size(bool(alike.all()))
            if not alike.all():
                return 0
            names = _split(octets.tobytes(), starts[:-1] * FRAGMENT_BYTES, lengths)
            order = sorted(range(len(names)), key=names.__getitem__)
            write_names(encoder, [names[row] for row in order])
            encoder.numbers(self.totals[order] - self.roster.min_count)
            return len(names)

        def read(decoder: Decoder) -> tuple[list[str], I64] | None:
            if not decoder.size(1):
                return None
            names, min_count = read_sorted_names(decoder), self.roster.min_count
            if len(names) != len(self.totals):
                raise BadMessageError("it announces another number of names than of frequent items")
            return names, decoder.numbers(len(names), self.roster.baskets - min_count) + min_count

        values, widths = _weighted(mine, places, np.repeat(self.own_counts, own_sizes), copies)
        return (yield from self.sums.aggregate(self.aggregator, values, widths, write, read))


def _weighted(mine: U8, places: I64, counts: U32, copies: I64) -> tuple[U64, U8]:
    """This site's part of a sum with `copies` of each fragment, and the widths for it."""
    values = np.zeros((name_fragments.FIELDS, len(copies)), np.uint64)
    for row, amounts in zip(values, name_fragments.fields_of(mine) * counts, strict=True):
        np.add.at(row, places, amounts)
    return values, widths_for(copies) + np.uint8(name_fragments.FIELD_BITS)


def _split(text: bytes, starts: I64, lengths: I64) -> list[str]:
    try:
        names = [
            text[start:stop].decode() for start, stop in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
        ]
    except UnicodeDecodeError:
        raise BadMessageError("the sites' copies of a name are not UTF-8") from None
    if len(set(names)) < len(names):
        raise BadMessageError("the sites give one name for two items")
    return names
