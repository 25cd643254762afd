"""FDM's polling, for a level in which few candidates are frequent: report, prune, poll, announce.

A site reports the itemsets whose local count reaches its report threshold, so it has less of every other. The
aggregator (FDM's polling site) prunes what cannot reach σ even if each silent site is just under its threshold, and
polls for the rest. Every site then knows which itemsets are left, so the announcement does not list them again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from peerd.kernels.arrays import I64, U8, U32, Flags
from peerd.kernels.entropy import Encoder
from peerd.mining.levelwise.limits import check_kept
from peerd.protocols.coding.announcement import read_announcement, write_announcement
from peerd.protocols.coding.entropy_lists import decoding
from peerd.protocols.core.level import ItemsetLevel, Keys, LocalLevel, Supports
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.partial_sums import PartialSums
from peerd.protocols.lean.key_coding import KeyCoding


def send_reports(coding: KeyCoding, length: int, reports: Sequence[Supports], threshold: int) -> Steps[None]:
    for aggregator, (keys, counts) in zip(coding.aggregators, reports, strict=True):
        encoder = Encoder()
        coding.write(encoder, keys, keys[:0])
        encoder.numbers(counts.astype(np.int64) - threshold, coding.contexts(keys))
        yield Send([aggregator], Message(Kind.LOCAL_LARGE, length, encoder.finish()), len(keys))


@dataclass(frozen=True, eq=False)
class _Poll:
    """An aggregator's itemsets after pruning."""

    keys: Keys
    sums: I64
    silent: Flags
    """silent[site, k] says whether that site was polled for its count of keys[k]."""


@dataclass(frozen=True)
class Polling:
    level: LocalLevel
    coding: KeyCoding
    thresholds: Sequence[int]
    """Each site's report threshold. It must be no higher than the site's local threshold."""

    def decide(self, reports_sent: bool = False) -> Steps[tuple[ItemsetLevel, U32]]:
        """Returns the next level, and this site's counts of the frequent itemsets."""
        level, coding, participant = self.level, self.coding, self.level.participant
        threshold = self.thresholds[participant.me]
        reports = coding.split(level.at_least(threshold))
        if not reports_sent:
            yield from send_reports(coding, level.length, reports, threshold)
        poll = (yield from self._poll(reports[0].keys[:0])) if participant.me in coding.aggregators else None
        polled = yield from self._reply(reports)
        if poll:
            yield from self._announce(poll)
        payloads = yield Receive(coding.aggregators, Kind.SUPPORT, level.length)
        keys, totals = participant.common(("announced", level.length), lambda: self._read_totals(polled, payloads))
        following = yield from level.decide(keys, totals)
        return following, np.concatenate([counts for _, counts in polled])[following.origins]

    def _poll(self, no_keys: Keys) -> Steps[_Poll]:
        participant, roster, coding, length = self.level.participant, self.level.roster, self.coding, self.level.length
        reports = {}
        for site, payload in (yield Receive(participant.everyone, Kind.LOCAL_LARGE, length)).items():
            with decoding(participant, site, payload) as decoder:
                keys = coding.read(decoder, coding.aggregators.index(participant.me), no_keys)
                excess = decoder.numbers(len(keys), roster.sizes[site] - self.thresholds[site], coding.contexts(keys))
                reports[site] = Supports(keys, (excess + self.thresholds[site]).astype(np.uint32))
        silent_bounds = [threshold - 1 for threshold in self.thresholds]
        known = PartialSums.of(participant, reports, silent_bounds)
        kept = known.sums + sum(silent_bounds) - known.reported_weight >= roster.min_count
        check_kept(int(np.count_nonzero(kept)) * len(coding.aggregators), length)
        for site, reported in enumerate(known.reported):
            encoder = Encoder()
            encoder.flags(kept[reported], self._flag_contexts(reports[site].counts, site))
            coding.write(encoder, known.keys[kept & ~reported], reports[site].keys)
            yield Send([site], Message(Kind.POLL, length, encoder.finish()))
        return _Poll(known.keys[kept], known.sums[kept], ~known.reported.compress(kept, axis=1))

    def _flag_contexts(self, counts: U32, site: int) -> U8:
        """An itemset that barely reaches the threshold is the likeliest to be pruned."""
        return np.minimum(counts.astype(np.int64) * 8 // self.thresholds[site] - 8, 16).astype(np.uint8)

    def _reply(self, reports: Sequence[Supports]) -> Steps[list[Supports]]:
        """Returns each aggregator's itemsets after pruning, with this site's counts."""
        level, coding, participant = self.level, self.coding, self.level.participant
        payloads = yield Receive(coding.aggregators, Kind.POLL, level.length)
        kept, asked = [], []
        for index, (aggregator, own) in enumerate(zip(coding.aggregators, reports, strict=True)):
            with decoding(participant, aggregator, payloads[aggregator]) as decoder:
                kept.append(own.only(decoder.flags(len(own.keys), self._flag_contexts(own.counts, participant.me))))
                asked.append(coding.read(decoder, index, own.keys))
        all_counts = level.counts_at(coding.level_keys(np.concatenate(asked)))
        answers = np.split(all_counts, np.cumsum([len(keys) for keys in asked[:-1]]))
        bound, polled = self.thresholds[participant.me] - 1, []
        for aggregator, own, keys, counts in zip(coding.aggregators, kept, asked, answers, strict=True):
            if len(keys) and bound:
                encoder = Encoder()
                encoder.numbers(bound - counts, coding.contexts(keys))
                yield Send([aggregator], Message(Kind.POLL_REPLY, level.length, encoder.finish()), len(keys))
            both = Supports(np.concatenate([own.keys, keys]), np.concatenate([own.counts, counts]))
            polled.append(both.only(np.argsort(both.keys, kind="stable")))
        return polled

    def _announce(self, poll: _Poll) -> Steps[None]:
        participant, roster, coding, length = self.level.participant, self.level.roster, self.coding, self.level.length
        # With a threshold of 1, an unreported count is 0 and needs no reply.
        asked = [site for site in participant.everyone if self.thresholds[site] > 1 and poll.silent[site].any()]
        totals = poll.sums.copy()
        for site, payload in (yield Receive(asked, Kind.POLL_REPLY, length)).items():
            places, bound = np.flatnonzero(poll.silent[site]), self.thresholds[site] - 1
            with decoding(participant, site, payload) as decoder:
                totals[places] += bound - decoder.numbers(len(places), bound, coding.contexts(poll.keys[places]))
        encoder = Encoder()
        frequent = write_announcement(encoder, coding.forecast(poll.keys, roster.baskets), totals, roster.min_count)
        yield Send(participant.everyone, Message(Kind.SUPPORT, length, encoder.finish()), frequent)

    def _read_totals(self, polled: Sequence[Supports], payloads: Mapping[int, bytes]) -> tuple[Keys, I64]:
        """The level's keys of the polled itemsets, and their global counts: 0 for those that are not frequent."""
        roster, coding, totals = self.level.roster, self.coding, []
        for aggregator, (keys, _) in zip(coding.aggregators, polled, strict=True):
            with decoding(self.level.participant, aggregator, payloads[aggregator]) as decoder:
                totals.append(read_announcement(decoder, coding.forecast(keys, roster.baskets), roster.min_count))
        return coding.level_keys(np.concatenate([keys for keys, _ in polled])), np.concatenate(totals)
