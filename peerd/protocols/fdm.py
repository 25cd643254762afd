"""Fast Distributed Mining (Cheung, Han, Ng, Fu and Fu), in the steps that Phase II of the WBDM paper gives.

Each itemset has a polling site, which hears from the sites where it is large, asks the others, and tells everyone.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from peerd.errors import BadMessageError
from peerd.kernels.arrays import I64, U8, Flags
from peerd.mining.levelwise.lattice import Lattice
from peerd.protocols.coding.payload import Reader
from peerd.protocols.coding.varint_lists import pack_counts, pack_flags, read_counts, read_flags
from peerd.protocols.core.level import ItemsetStage, ItemStage, Keys, Stage, Supports
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.partial_sums import Ledger
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster


@dataclass(frozen=True, eq=False)
class _Large:
    """Globally large itemsets. Each has a row of bits for the sites where it is locally large too."""

    keys: Keys
    totals: I64
    sites: U8


def mine(participant: Participant, roster: Roster) -> Steps[Lattice]:
    items = ItemStage(participant, roster)
    large = yield from _exchange(items, participant.everyone)
    stage = yield from items.decide(large.keys, large.totals)
    while len(stage.candidates):
        candidates, pollers = participant.common(("CG", stage.length), partial(_candidates, stage, large))
        if not candidates:
            break
        large = yield from _exchange(stage, pollers)
        stage = yield from stage.decide(large.keys, large.totals, candidates)
    return stage.lattice


def _candidates(stage: ItemsetStage, large: _Large) -> tuple[int, list[int]]:
    """The size of CG(k), the candidates whose subsets are all large at one same site; and their polling sites."""
    sites = large.sites[stage.origins]
    chosen = stage.surviving(lambda subsets: np.bitwise_and.reduce(sites[subsets.T]).any(axis=1))
    return len(chosen), np.flatnonzero(np.bincount(_polling_sites(stage, chosen))).tolist()


def _polling_sites(stage: Stage, keys: Keys) -> I64:
    """By the first item alone, so that itemsets which share a prefix also share a message."""
    if isinstance(stage, ItemsetStage):
        return stage.first_items(keys) % len(stage.participant.sites)
    return np.array([zlib.crc32(name.encode()) for name in keys], np.int64) % len(stage.participant.sites)


def _exchange(stage: Stage, pollers: Sequence[int]) -> Steps[_Large]:
    participant = stage.participant
    yield from _send_locally_large(stage, pollers)
    ledger = (yield from _poll(stage)) if participant.me in pollers else None
    yield from _answer_polls(stage, pollers)
    if ledger:
        yield from _broadcast_large(stage, ledger)
    payloads = yield Receive(pollers, Kind.SUPPORT, stage.length)
    return participant.common(("large", stage.length), partial(_read_large, stage, payloads))


def _send_locally_large(stage: Stage, pollers: Sequence[int]) -> Steps[None]:
    least = stage.roster.local_min_counts[stage.participant.me]
    large = stage.at_least(least)
    polling_sites = _polling_sites(stage, large.keys)
    for site in pollers:
        share = large.only(polling_sites == site)
        yield Send([site], Message(Kind.LOCAL_LARGE, stage.length, stage.pack(share, least)), len(share.keys))


def _poll(stage: Stage) -> Steps[Ledger]:
    participant, roster = stage.participant, stage.roster

    def read(site: int, reader: Reader) -> Supports:
        return _read_share(stage, participant.me, reader, roster.sizes[site], roster.local_min_counts[site])

    told = participant.read_each((yield Receive(participant.everyone, Kind.LOCAL_LARGE, stage.length)), read)
    ledger = Ledger.of(participant, told, roster.sizes)
    for site in participant.everyone:
        yield Send([site], Message(Kind.POLL, stage.length, stage.pack_keys(ledger.keys[~ledger.spoken[site]])))
    return ledger


def _answer_polls(stage: Stage, pollers: Sequence[int]) -> Steps[None]:
    payloads = yield Receive(pollers, Kind.POLL, stage.length)
    asked = stage.participant.read_each(payloads, lambda site, reader: _polled_by(stage, site, stage.read_keys(reader)))
    counts, start = stage.counts_at(np.concatenate(list(asked.values()))), 0
    for site, keys in asked.items():
        if len(keys):
            reply = pack_counts(counts[start : start + len(keys)])
            yield Send([site], Message(Kind.POLL_REPLY, stage.length, reply), len(keys))
            start += len(keys)


def _broadcast_large(stage: Stage, ledger: Ledger) -> Steps[None]:
    participant, roster, silent = stage.participant, stage.roster, ~ledger.spoken
    asked = np.count_nonzero(silent, axis=1).tolist()
    payloads = yield Receive([site for site in participant.everyone if asked[site]], Kind.POLL_REPLY, stage.length)
    totals, leasts = ledger.sums.copy(), roster.local_min_counts
    replies = participant.read_each(payloads, lambda site, reader: read_counts(reader, asked[site], leasts[site] - 1))
    for site, counts in replies.items():
        totals[silent[site]] += counts
    chosen = totals >= roster.min_count
    large, sites = Supports(ledger.keys, totals.astype(np.uint32)).only(chosen), ledger.spoken[:, chosen].T
    # Most are large at every site, which one bit says.
    everywhere = np.logical_and.reduce(sites, axis=1)
    payload = stage.pack(large, roster.min_count) + pack_flags(everywhere) + pack_flags(sites[~everywhere])
    yield Send(participant.everyone, Message(Kind.SUPPORT, stage.length, payload), len(large.keys))


def _read_large(stage: Stage, payloads: Mapping[int, bytes]) -> _Large:
    participant, roster = stage.participant, stage.roster

    def read(poller: int, reader: Reader) -> tuple[Keys, I64, U8]:
        keys, totals = _read_share(stage, poller, reader, roster.baskets, roster.min_count)
        sites: Flags = np.ones((len(keys), len(participant.sites)), bool)
        uneven = ~read_flags(reader, len(keys))
        sites[uneven] = read_flags(reader, int(uneven.sum()) * len(participant.sites)).reshape(
            -1, len(participant.sites)
        )
        return keys, totals.astype(np.int64), np.packbits(sites, axis=1)

    keys, totals, sites = map(np.concatenate, zip(*participant.read_each(payloads, read).values(), strict=True))
    order = np.argsort(keys, kind="stable")
    return _Large(keys[order], totals[order], sites[order])


def _read_share(stage: Stage, poller: int, reader: Reader, most: int, least: int) -> Supports:
    keys, counts = stage.read(reader, most, least)
    return Supports(_polled_by(stage, poller, keys), counts)


def _polled_by(stage: Stage, poller: int, keys: Keys) -> Keys:
    if len(keys) and (_polling_sites(stage, keys) != poller).any():
        raise BadMessageError("it lists an itemset that has another polling site")
    return keys
