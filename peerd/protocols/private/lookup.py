"""Finds the keys that pass the tests, where the possible keys are too many to list: names, or pairs of many items.

Each site nominates its locally frequent keys, and leads a committee that tests them. Every other site gives a helper in
that committee a table of all its keys, under tags and pads that only it and the nominator can make. The nominator gives
the helper its nominees' tags. What the helper decodes, and the nominator's pads, are then shares of a row of ones and
the site's values, or of noise if the site lacks the key. Only the nominator learns which of its nominees pass.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from peerd.kernels.arrays import I64, U8, U64
from peerd.kernels.planes import to_planes
from peerd.protocols.core.messages import Steps
from peerd.protocols.private.capacity import Capacity
from peerd.protocols.private.circuits import all_of, top_bits_of_sums
from peerd.protocols.private.committee import MEMBERS, Circuit, Committee, Hop, in_lockstep, product
from peerd.protocols.private.comparison import SumTest, set_bits
from peerd.protocols.private.key_value_table import KeyValueTables
from peerd.protocols.private.masked_sums import MaskedSums
from peerd.protocols.private.streams import KEY_BYTES, Purpose, blocks_of, encrypted, random_words
from peerd.protocols.private.union import union_of

# Noise passes for a row of ones in fewer than one lookup in 2**22, and a round has at most two.
_FALSE_MATCH_BITS = 22
_TAG_COLLISION_BITS = 30


def passing_keys(
    sums: MaskedSums, capacity: Capacity, keys: U64, tests: Sequence[SumTest], nominated: I64
) -> Steps[U64]:
    """The keys of all sites that pass, in ascending order. The tests have a value for each of this site's `keys`."""
    sums.step += 1
    lookup = _Lookup(sums, capacity, keys, tests, nominated)
    bits = yield from in_lockstep(sums, {site: lookup.circuit(site) for site in sums.participant.everyone})
    assert bits is not None
    return (yield from union_of(sums, keys[nominated[set_bits(bits, len(nominated))]], capacity.nominees))


def lookup_bits(capacity: Capacity, sites: int, tests: Sequence[SumTest]) -> int:
    """About what a site sends: its tables, and each bit of a row twice in each of three committees."""
    tables = _tables(capacity, sites, tests)
    return (sites - 1) * (8 * tables.size + capacity.nominees * 2 * MEMBERS * sum(tables.widths))


def _tables(capacity: Capacity, sites: int, tests: Sequence[SumTest]) -> KeyValueTables:
    ones = _FALSE_MATCH_BITS + (sites * (sites - 1) * capacity.nominees - 1).bit_length()
    return KeyValueTables(capacity.keys, [ones, sum(test.cap.bit_length() for test in tests)])


class _Lookup:
    def __init__(
        self, sums: MaskedSums, capacity: Capacity, keys: U64, tests: Sequence[SumTest], nominated: I64
    ) -> None:
        self._sums, self._keys, self._tests, self._nominated = sums, keys, tests, nominated
        self._me, self._sites, self._nominees = sums.participant.me, len(sums.participant.sites), capacity.nominees
        self._tables = _tables(capacity, self._sites, tests)
        self._tag_bytes = -(-(_TAG_COLLISION_BITS + 2 * (capacity.keys - 1).bit_length()) // 8)
        self._starts = [0, *accumulate(test.cap.bit_length() for test in tests)]
        self._rows = blocks_of(np.full(len(keys), 2**64 - 1, np.uint64))
        for test, start in zip(tests, self._starts, strict=False):
            self._rows[:, 1] |= np.minimum(test.values, np.uint64(test.cap)) << np.uint64(start)

    def circuit(self, nominator: int) -> Circuit[U8 | None]:
        """The first of the other sites is B, so its helper is C. B helps all the rest."""
        sources = [(nominator + offset) % self._sites for offset in range(1, self._sites)]
        helpers = [sources[1], *[sources[0]] * (len(sources) - 1)]
        if nominator == self._me:
            rows = yield from self._nominate(sources, helpers)
        else:
            served = {site: at for at, site in enumerate(sources) if helpers[at] == self._me}
            awaits = dict.fromkeys(served, self._tables.size)
            if served:
                awaits[nominator] = len(served) * self._nominees * self._tag_bytes
            received = yield Hop({helpers[sources.index(self._me)]: self._table_for(nominator)}, awaits)
            if not served:
                return None
            rows = self._decode(received.pop(nominator), received, served)
        return (yield from self._test(Committee(self._sums, nominator), rows))

    def _tags_and_pads(self, other: int, nominator: int, keys: U64) -> tuple[U8, U64]:
        secret = self._sums.keys.stream(other, Purpose.LOOKUP, self._sums.step, nominator).draw(KEY_BYTES).tobytes()
        tags, pads = (encrypted(secret, blocks_of(keys, use)) for use in range(2))
        return tags[:, : self._tag_bytes], pads.view("<u8")

    def _table_for(self, nominator: int) -> U8:
        tags, pads = self._tags_and_pads(nominator, nominator, self._keys)
        return self._tables.encode(self._sums.participant, _as_blocks(tags), self._rows ^ pads)

    def _nominate(self, sources: Sequence[int], helpers: Sequence[int]) -> Circuit[U8]:
        nominees = random_words(self._sums.participant, self._nominees)
        nominees[: len(self._nominated)] = self._keys[self._nominated]
        rows, tags = self._no_rows(), np.empty((len(sources), self._nominees, self._tag_bytes), np.uint8)
        for at, source in enumerate(sources):
            tags[at], pads = self._tags_and_pads(source, self._me, nominees)
            rows[:, at] = self._tables.planes_of(pads)
        yield Hop({helpers[0]: tags[:1], helpers[1]: tags[1:]})
        return rows

    def _decode(self, tags: U8, tables: dict[int, U8], served: dict[int, int]) -> U8:
        rows = self._no_rows()
        for (source, at), own in zip(served.items(), tags.reshape(len(served), -1, self._tag_bytes), strict=True):
            rows[:, at] = self._tables.decode(tables.pop(source), _as_blocks(own))
        return rows

    def _no_rows(self) -> U8:
        """[plane, source, byte]"""
        return np.zeros((sum(self._tables.widths), self._sites - 1, self._nominees // 8), np.uint8)

    def _test(self, committee: Committee, rows: U8) -> Circuit[U8 | None]:
        ones = self._tables.widths[0]
        matches = yield from all_of(committee, rows[:ones])
        matches, values = yield from committee.reshare(matches, rows[ones:])
        own_terms = [self._own_term(test, committee.role == 0) for test in self._tests]
        values, *own_terms = yield from committee.reshare(product(matches, values), *own_terms)
        fields = []
        for own, start, stop in zip(own_terms, self._starts, self._starts[1:], strict=False):
            terms = np.zeros((2, own.shape[1], self._sites, own.shape[2]), np.uint8)
            terms[:, : stop - start, 1:], terms[:, :, 0] = values[:, start:stop], own
            fields.append(terms)
        passed = yield from top_bits_of_sums(committee, fields)
        return (yield from committee.reveal((yield from all_of(committee, passed))))

    def _own_term(self, test: SumTest, is_nominator: bool) -> U8:
        # Wide enough for the noise of a false match, which therefore never makes a key fail.
        width = test.width(self._sites * (2 ** test.cap.bit_length() - 1))
        values = np.zeros(self._nominees, np.uint32)
        if not is_nominator:
            return to_planes(values, width)
        values[: len(self._nominated)] = test.values[self._nominated]
        return to_planes(values, width, test.cap, test.offset(width))


def _as_blocks(tags: U8) -> U8:
    blocks = np.zeros((len(tags), 16), np.uint8)
    blocks[:, : tags.shape[1]] = tags
    return blocks
