"""Decides a level in which few candidates are frequent: nominate, prune, poll, announce.

A site nominates what reaches its bar, so silence means less. The owner drops what cannot reach σ even if every silent
site is just under its bar, and polls for the rest. After the poll every site knows the list that is left, so the
announcement names no itemset again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from peerd.kernels.arrays import I64, U8, U32, Flags
from peerd.kernels.entropy import Encoder
from peerd.mining.levelwise.limits import check_kept
from peerd.protocols.coding.announcement import read_announcement, write_announcement
from peerd.protocols.coding.entropy_lists import decoding
from peerd.protocols.core.level import Keys, Supports
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.partial_sums import Ledger
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster
from peerd.protocols.lean.key_coding import Ballot


def nominate(ballot: Ballot, nominations: Sequence[Supports], bar: int) -> Steps[None]:
    for owner, (keys, counts) in zip(ballot.owners, nominations, strict=True):
        encoder = Encoder()
        ballot.write(encoder, keys, keys[:0])
        encoder.numbers(counts.astype(np.int64) - bar, ballot.contexts(keys))
        yield Send([owner], Message(Kind.LOCAL_LARGE, ballot.length, encoder.finish()), len(keys))


@dataclass(frozen=True, eq=False)
class _Poll:
    """An owner's list after pruning."""

    keys: Keys
    sums: I64
    silent: Flags
    """silent[site, k] says whether that site was asked for its count of keys[k]."""


@dataclass(frozen=True)
class Election:
    participant: Participant
    roster: Roster
    ballot: Ballot
    bars: Sequence[int]
    """Each site's least count of a nomination. They must be no higher than the local thresholds."""

    def conclude(self, nominations: Sequence[Supports]) -> Steps[tuple[Keys, I64, U32]]:
        """Once this site has nominated: the keys that were polled, their totals if frequent, and its own counts."""
        participant, ballot = self.participant, self.ballot
        poll = (yield from self._poll(nominations[0].keys[:0])) if participant.me in ballot.owners else None
        lists = yield from self._reply(nominations)
        if poll:
            yield from self._announce(poll)
        payloads = yield Receive(ballot.owners, Kind.SUPPORT, ballot.length)
        totals = participant.common(("announced", ballot.length), lambda: self._read_totals(lists, payloads))
        keys, counts = map(np.concatenate, zip(*lists, strict=True))
        return keys, totals, counts

    def _poll(self, nothing: Keys) -> Steps[_Poll]:
        participant, ballot, told = self.participant, self.ballot, {}
        for site, payload in (yield Receive(participant.everyone, Kind.LOCAL_LARGE, ballot.length)).items():
            with decoding(participant, site, payload) as decoder:
                keys = ballot.read(decoder, ballot.owners.index(participant.me), nothing)
                excess = decoder.numbers(len(keys), self.roster.sizes[site] - self.bars[site], ballot.contexts(keys))
                told[site] = Supports(keys, (excess + self.bars[site]).astype(np.uint32))
        slack = [bar - 1 for bar in self.bars]
        ledger = Ledger.of(participant, told, slack)
        kept = ledger.sums + sum(slack) - ledger.spoken_weight >= self.roster.min_count
        check_kept(int(np.count_nonzero(kept)) * len(ballot.owners), ballot.length)
        for site, spoken in enumerate(ledger.spoken):
            encoder = Encoder()
            encoder.flags(kept[spoken], self._flag_contexts(told[site].counts, site))
            ballot.write(encoder, ledger.keys[kept & ~spoken], told[site].keys)
            yield Send([site], Message(Kind.POLL, ballot.length, encoder.finish()))
        return _Poll(ledger.keys[kept], ledger.sums[kept], ~ledger.spoken.compress(kept, axis=1))

    def _flag_contexts(self, counts: U32, site: int) -> U8:
        """A nomination that barely clears the bar is the likeliest to be dropped."""
        return np.minimum(counts.astype(np.int64) * 8 // self.bars[site] - 8, 16).astype(np.uint8)

    def _reply(self, nominations: Sequence[Supports]) -> Steps[list[Supports]]:
        """Gives each owner's list, with this site's counts."""
        participant, ballot, bar = self.participant, self.ballot, self.bars[self.participant.me]
        payloads = yield Receive(ballot.owners, Kind.POLL, ballot.length)
        kept, asked, lists = [], [], []
        for turn, (owner, own) in enumerate(zip(ballot.owners, nominations, strict=True)):
            with decoding(participant, owner, payloads[owner]) as decoder:
                kept.append(own.only(decoder.flags(len(own.keys), self._flag_contexts(own.counts, participant.me))))
                asked.append(ballot.read(decoder, turn, own.keys))
        answers = np.split(ballot.counts_at(np.concatenate(asked)), np.cumsum([len(keys) for keys in asked[:-1]]))
        for owner, own, keys, counts in zip(ballot.owners, kept, asked, answers, strict=True):
            if len(keys) and bar > 1:
                encoder = Encoder()
                encoder.numbers(bar - 1 - counts, ballot.contexts(keys))
                yield Send([owner], Message(Kind.POLL_REPLY, ballot.length, encoder.finish()), len(keys))
            both = Supports(np.concatenate([own.keys, keys]), np.concatenate([own.counts, counts]))
            lists.append(both.only(np.argsort(both.keys, kind="stable")))
        return lists

    def _announce(self, poll: _Poll) -> Steps[None]:
        participant, ballot, min_count = self.participant, self.ballot, self.roster.min_count
        # Under a bar of 1, silence already says 0.
        asked = [site for site in participant.everyone if self.bars[site] > 1 and poll.silent[site].any()]
        totals = poll.sums.copy()
        for site, payload in (yield Receive(asked, Kind.POLL_REPLY, ballot.length)).items():
            places, most = np.flatnonzero(poll.silent[site]), self.bars[site] - 1
            with decoding(participant, site, payload) as decoder:
                totals[places] += most - decoder.numbers(len(places), most, ballot.contexts(poll.keys[places]))
        encoder = Encoder()
        frequent = write_announcement(encoder, ballot.forecast(poll.keys), totals, min_count)
        yield Send(participant.everyone, Message(Kind.SUPPORT, ballot.length, encoder.finish()), frequent)

    def _read_totals(self, lists: Sequence[Supports], payloads: Mapping[int, bytes]) -> I64:
        totals, min_count = [], self.roster.min_count
        for owner, (keys, _) in zip(self.ballot.owners, lists, strict=True):
            with decoding(self.participant, owner, payloads[owner]) as decoder:
                totals.append(read_announcement(decoder, self.ballot.forecast(keys), min_count))
        return np.concatenate(totals)
