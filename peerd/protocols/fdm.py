"""Fast Distributed Mining (Cheung, Han, Ng, Fu and Fu), in the steps that Phase II of the WBDM paper gives.

Each itemset has a polling site, which gets its count from the sites where it is locally large, polls the others, and
broadcasts it if it is globally large. The paper says "large" for frequent.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels.arrays import I64, U8, U32, Flags
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.coding import key_lists
from peerd.protocols.coding.payload import Reader
from peerd.protocols.coding.varint_lists import pack_counts, pack_flags, read_counts, read_flags
from peerd.protocols.core.level import ItemLevel, ItemsetLevel, Keys, LocalLevel, Supports
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.partial_sums import PartialSums
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster

# Past this, a count for each surviving pair takes more memory than one pass that keeps only the locally large pairs.
_MAX_LISTED_PAIRS = 4_000_000


@dataclass(frozen=True, eq=False)
class _Large:
    """Globally large itemsets. Each has a row of bits for the sites where it is locally large too."""

    keys: Keys
    totals: I64
    sites: U8


def mine(participant: Participant, roster: Roster) -> Steps[Lattice]:
    items = ItemLevel(participant, roster)
    large = yield from _Exchange(items, participant.everyone).run()
    level = yield from items.decide(large.keys, large.totals)
    while len(level.candidates):
        survivors = level.pruned(partial(_large_at_one_site, large.sites[level.origins]))
        if not len(survivors.candidates):
            break
        if level.length > 2 or len(survivors.candidates) <= _MAX_LISTED_PAIRS:
            level = survivors
        first_items = np.flatnonzero(np.diff(_first_item_starts(survivors.candidates)))
        polling_sites = np.flatnonzero(np.bincount(first_items % len(participant.sites))).tolist()
        large = yield from _Exchange(level, polling_sites).run()
        level = yield from level.decide(large.keys, large.totals, len(survivors.candidates))
    return level.lattice


def _large_at_one_site(sites: U8, subsets: U32) -> Flags:
    """Distributed pruning. CG(k) has the candidates whose subsets are all locally large at the same site."""
    survives: Flags = np.bitwise_and.reduce(sites[subsets.T]).any(axis=1)
    return survives


def _first_item_starts(candidates: Candidates) -> I64:
    """For each rank, where the candidates that begin with it start. The last entry is their number."""
    rows = np.arange(len(candidates.levels[0]) + 1)
    for decided in candidates.levels[1:]:
        rows = np.searchsorted(decided.parents, rows.astype(np.uint32))
    return candidates.offsets[rows]


@dataclass(frozen=True)
class _Exchange:
    """One level's messages."""

    level: LocalLevel
    polling_sites: Sequence[int]

    def run(self) -> Steps[_Large]:
        level, participant = self.level, self.level.participant
        yield from self._send_locally_large()
        known = (yield from self._poll()) if participant.me in self.polling_sites else None
        yield from self._answer_polls()
        if known:
            yield from self._broadcast_large(known)
        payloads = yield Receive(self.polling_sites, Kind.SUPPORT, level.length)
        return participant.common(("large", level.length), partial(self._read_large, payloads))

    @cached_property
    def _polling_site_of(self) -> Callable[[Keys], I64]:
        """It depends on the first item alone, so that itemsets which share a prefix also share a message."""
        sites = len(self.level.participant.sites)
        if isinstance(self.level, ItemsetLevel):
            starts = _first_item_starts(self.level.candidates)
            return lambda keys: (np.searchsorted(starts, keys, side="right") - 1) % sites
        return lambda keys: np.array([zlib.crc32(name.encode()) for name in keys], np.int64) % sites

    def _send_locally_large(self) -> Steps[None]:
        level, large = self.level, self.level.locally_frequent()
        destinations = self._polling_site_of(large.keys)
        for site in self.polling_sites:
            share = large.only(destinations == site)
            payload = key_lists.pack_supports(level, share, level.local_min_count)
            yield Send([site], Message(Kind.LOCAL_LARGE, level.length, payload), len(share.keys))

    def _poll(self) -> Steps[PartialSums]:
        level, participant, roster = self.level, self.level.participant, self.level.roster

        def read(site: int, reader: Reader) -> Supports:
            return self._read_share(participant.me, reader, roster.sizes[site], roster.local_min_counts[site])

        payloads = yield Receive(participant.everyone, Kind.LOCAL_LARGE, level.length)
        known = PartialSums.of(participant, participant.read_each(payloads, read), roster.sizes)
        for site in participant.everyone:
            unreported = known.keys[~known.reported[site]]
            yield Send([site], Message(Kind.POLL, level.length, key_lists.pack_keys(level, unreported)))
        return known

    def _answer_polls(self) -> Steps[None]:
        level = self.level

        def read(site: int, reader: Reader) -> Keys:
            return self._checked(site, key_lists.read_keys(level, reader))

        asked = level.participant.read_each((yield Receive(self.polling_sites, Kind.POLL, level.length)), read)
        counts, start = level.counts_at(np.concatenate(list(asked.values()))), 0
        for site, keys in asked.items():
            if len(keys):
                reply = pack_counts(counts[start : start + len(keys)])
                yield Send([site], Message(Kind.POLL_REPLY, level.length, reply), len(keys))
                start += len(keys)

    def _broadcast_large(self, known: PartialSums) -> Steps[None]:
        level, participant, roster, silent = self.level, self.level.participant, self.level.roster, ~known.reported
        asked, totals = np.count_nonzero(silent, axis=1).tolist(), known.sums.copy()

        def read(site: int, reader: Reader) -> U32:
            return read_counts(reader, asked[site], roster.local_min_counts[site] - 1)

        payloads = yield Receive([site for site in participant.everyone if asked[site]], Kind.POLL_REPLY, level.length)
        for site, counts in participant.read_each(payloads, read).items():
            totals[silent[site]] += counts
        chosen = totals >= roster.min_count
        large, sites = Supports(known.keys, totals.astype(np.uint32)).only(chosen), known.reported[:, chosen].T
        # Most are large at every site, which one bit says.
        everywhere = np.logical_and.reduce(sites, axis=1)
        payload = key_lists.pack_supports(level, large, roster.min_count)
        payload += pack_flags(everywhere) + pack_flags(sites[~everywhere])
        yield Send(participant.everyone, Message(Kind.SUPPORT, level.length, payload), len(large.keys))

    def _read_large(self, payloads: Mapping[int, bytes]) -> _Large:
        participant, roster = self.level.participant, self.level.roster
        site_count = len(participant.sites)

        def read(polling_site: int, reader: Reader) -> tuple[Keys, I64, U8]:
            keys, totals = self._read_share(polling_site, reader, roster.baskets, roster.min_count)
            sites: Flags = np.ones((len(keys), site_count), bool)
            uneven = ~read_flags(reader, len(keys))
            sites[uneven] = read_flags(reader, int(uneven.sum()) * site_count).reshape(-1, site_count)
            return keys, totals.astype(np.int64), np.packbits(sites, axis=1)

        keys, totals, sites = map(np.concatenate, zip(*participant.read_each(payloads, read).values(), strict=True))
        order = np.argsort(keys, kind="stable")
        return _Large(keys[order], totals[order], sites[order])

    def _read_share(self, polling_site: int, reader: Reader, max_count: int, min_count: int) -> Supports:
        keys, counts = key_lists.read_supports(self.level, reader, max_count, min_count)
        return Supports(self._checked(polling_site, keys), counts)

    def _checked(self, polling_site: int, keys: Keys) -> Keys:
        if len(keys) and (self._polling_site_of(keys) != polling_site).any():
            raise BadMessageError("it lists an itemset that has another polling site")
        return keys
