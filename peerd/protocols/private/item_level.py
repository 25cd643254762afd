"""Level 1: finds the released items by their salted hashes, and only then recovers their names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from cryptography.hazmat.primitives.hashes import SHA256, Hash

from peerd import limits
from peerd.errors import BadMessageError
from peerd.kernels.arrays import I64, U32, U64
from peerd.kernels.entropy import Decoder, Encoder
from peerd.kernels.parallel import checkpoint
from peerd.mining.rows import offsets_of
from peerd.protocols.coding.entropy_lists import read_sorted_names, write_names
from peerd.protocols.core.messages import Steps
from peerd.protocols.private.lookup import passing_keys
from peerd.protocols.private.opening import MaskedRoster
from peerd.protocols.private.release_rule import nominating_count, release_tests
from peerd.protocols.private.streams import random_words
from peerd.protocols.private.weighted_copies import recover

_LIMB_BYTES = 4
_NAMES_PER_CHECKPOINT = 1 << 14


def hash_names(names: Sequence[str], salt: bytes) -> U64:
    salted, keys = Hash(SHA256()), np.empty(len(names), np.uint64)
    salted.update(salt)

    def digest(name: str) -> bytes:
        hashed = salted.copy()
        hashed.update(name.encode())
        return hashed.finalize()

    for start in range(0, len(names), _NAMES_PER_CHECKPOINT):
        part = slice(start, start + _NAMES_PER_CHECKPOINT)
        keys[part] = np.frombuffer(b"".join(map(digest, names[part])), "<u8")[::4]
        checkpoint()
    return keys


def released_items(roster: MaskedRoster) -> Steps[tuple[list[str], I64]]:
    """The names in sorted order, and their totals."""
    participant = roster.sums.participant
    counter, held = participant.counter, np.flatnonzero(participant.counter.item_counts)
    names, counts = [counter.names[at] for at in held.tolist()], counter.item_counts[held]
    keys = hash_names(names, roster.salt)
    tests = release_tests(roster, counts, lambda: counter.customers.counts_of(names) if counter.customers else counts)
    nominated = np.flatnonzero(counts >= nominating_count(participant, roster.least_group))
    found = yield from passing_keys(roster.sums, roster.item_capacity, keys, tests, nominated)
    if not len(found):
        return [], np.empty(0, np.int64)
    mine = np.flatnonzero(np.isin(keys, found))
    spellings = [names[at].encode() for at in mine.tolist()]
    weights = random_words(participant, len(mine))
    recovery = _NameRecovery(roster, found, np.searchsorted(found, keys[mine]), spellings, weights)
    return (yield from recovery.names((yield from recovery.lengths(counts[mine]))))


@dataclass(eq=False)
class _NameRecovery:
    """Sums the lengths and the totals, then the names. Each site that holds a name gives a weighted copy."""

    roster: MaskedRoster
    keys: U64
    rows: I64
    """For each of `own_names`, which of the keys it has."""
    own_names: Sequence[bytes]
    own_weights: U64
    _opened: U64 | None = None
    """At the starter: the keys' summed weights, and their totals."""

    def lengths(self, own_counts: U32) -> Steps[I64]:
        """-1 for a key whose total is under σ. It passed by a false match, and its name is not summed."""
        values = np.zeros((3, len(self.keys)), np.uint64)
        own_lengths = np.array([len(name) for name in self.own_names], np.uint64)
        values[:, self.rows] = self.own_weights, own_counts, self.own_weights * own_lengths

        def write(sums: U64, encoder: Encoder) -> None:
            self._opened, frequent = sums[:2], sums[1] >= self.roster.min_count
            lengths, alike = recover(sums[2], sums[0])
            if not (alike & (lengths <= limits.MAX_ITEM_BYTES) & (sums[1] <= self.roster.baskets))[frequent].all():
                raise _unlike_copies()
            encoder.numbers(np.where(frequent, lengths.astype(np.int64) + 1, 0))

        def read(decoder: Decoder) -> I64:
            return decoder.numbers(len(self.keys), limits.MAX_ITEM_BYTES + 1) - 1

        return (yield from self.roster.sums.aggregate(values, write, read))

    def names(self, lengths: I64) -> Steps[tuple[list[str], I64]]:
        roster, frequent = self.roster, lengths >= 0
        sizes = -(-lengths.clip(0) // _LIMB_BYTES)
        starts, own_sizes = offsets_of(sizes), sizes[self.rows]
        padded_sizes = (own_sizes * _LIMB_BYTES).tolist()
        padded = [name[:size].ljust(size, b"\0") for name, size in zip(self.own_names, padded_sizes, strict=True)]
        places = np.arange(own_sizes.sum()) + np.repeat(starts[self.rows] - offsets_of(own_sizes)[:-1], own_sizes)
        values = np.zeros(starts[-1], np.uint64)
        values[places] = np.frombuffer(b"".join(padded), "<u4") * self.own_weights.repeat(own_sizes)

        def write(sums: U64, encoder: Encoder) -> int:
            assert self._opened is not None
            weights, totals = self._opened
            text = recover(sums, weights.repeat(sizes))[0].astype("<u4").tobytes()
            firsts = starts[:-1][frequent] * _LIMB_BYTES
            bounds = zip(firsts.tolist(), (firsts + lengths[frequent]).tolist(), strict=True)
            names = [text[start:stop].decode(errors="replace") for start, stop in bounds]
            if (hash_names(names, roster.salt) != self.keys[frequent]).any():
                raise _unlike_copies()
            order = sorted(range(len(names)), key=names.__getitem__)
            write_names(encoder, [names[row] for row in order])
            encoder.numbers(totals[frequent][order].astype(np.int64) - roster.min_count)
            return len(names)

        def read(decoder: Decoder) -> tuple[list[str], I64]:
            names = read_sorted_names(decoder)
            if len(names) != np.count_nonzero(frequent):
                raise BadMessageError("it announces another number of names than of frequent items")
            return names, decoder.numbers(len(names), max(roster.baskets - roster.min_count, 0)) + roster.min_count

        return (yield from roster.sums.aggregate(values, write, read))


def _unlike_copies() -> BadMessageError:
    return BadMessageError("the copies of a name do not add up. By a rare chance two names share a hash: ask again")
