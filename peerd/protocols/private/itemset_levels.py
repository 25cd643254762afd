"""Levels 2 and up: every site sends the owners its masked count of every candidate, and they announce the frequent."""

from collections.abc import Mapping

import numpy as np

from peerd import limits
from peerd.errors import BadMessageError
from peerd.kernels import packing
from peerd.kernels.arrays import I64, U32
from peerd.kernels.entropy import Encoder
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.counter import RankedBaskets
from peerd.mining.levelwise.limits import check_candidates, check_kept
from peerd.protocols.coding.announcement import read_announcement, write_announcement
from peerd.protocols.coding.entropy_lists import decoding, read_positions, write_positions
from peerd.protocols.coding.forecast import Forecast
from peerd.protocols.core.aggregators import Rota, share_of
from peerd.protocols.core.messages import Kind, Progress, Receive, Steps
from peerd.protocols.private.heavy_hitters import Sieve
from peerd.protocols.private.masked_sums import Sums, widths_for
from peerd.protocols.private.scalar_sums import total_of

# Fewer pairs than this are summed whole, without a round trip to ask how many occur.
_FEW_PAIRS = 1 << 22
# Sieving an occurrence of a pair costs about as much as summing this many candidates.
_CANDIDATES_PER_OCCURRENCE = 32


class Levels:
    def __init__(self, sums: Sums, rota: Rota, baskets: RankedBaskets, min_count: int) -> None:
        self._sums, self._seat, self._rota, self._baskets, self._min_count = (
            sums,
            sums.participant,
            rota,
            baskets,
            min_count,
        )

    def decide(self, candidates: Candidates) -> Steps[Candidates]:
        """Returns the candidates that follow."""
        following = None
        if candidates.length == 2 and len(candidates) > _FEW_PAIRS:
            following = yield from self._sieve_pairs(candidates)
        if following is None:
            following = yield from self._sum_all(candidates)
        frequent = len(following.levels[-1]) if len(following.levels) == candidates.length else 0
        yield Progress(candidates.length, len(candidates), frequent)
        return following

    def _sieve_pairs(self, pairs: Candidates) -> Steps[Candidates | None]:
        """Among many items, nearly all pairs are in no basket. Gives None if summing them all costs less anyway."""
        (owner,) = self._rota.take_exactly(1)
        lengths = self._baskets.rows.lengths()
        mass = yield from total_of(self._sums, owner, int((lengths * (lengths - 1) // 2).sum()))
        pays = mass * _CANDIDATES_PER_OCCURRENCE < len(pairs) or len(pairs) > limits.MAX_CANDIDATES_PER_LEVEL
        # Judged by the total, since a site that stopped at a limit on its own pairs would give their number away.
        if not pays or mass > limits.MAX_ITEMSETS_PER_LEVEL:
            return None
        positions, counts = self._baskets.count(pairs).at_least(1)
        sieve = Sieve(self._sums, owner, self._min_count, len(pairs))
        frequent, totals = yield from sieve.frequent(positions.view(np.uint64), counts, mass)

        def follow() -> Candidates:
            subsets = pairs.subsets(frequent)
            with self._seat.blaming(owner):
                if (totals[:, None] > pairs.levels[0].counts[subsets]).any():
                    raise BadMessageError("it announces a count that is above a subset's")
            return pairs.following(frequent, totals, subsets)

        return self._seat.common(("decided", 2), follow)

    def _sum_all(self, candidates: Candidates) -> Steps[Candidates]:
        participant, sums = self._seat, self._sums
        check_candidates(len(candidates), candidates.length)
        row_widths = widths_for(candidates.levels[-1].counts)
        widths = participant.common(
            ("widths", candidates.length),
            lambda: packing.joined_widths(candidates.offsets, candidates.siblings, row_widths),
        )
        owners = self._rota.take(len(widths) * int(row_widths.min()) // 8)
        shares = {owner: share_of(len(widths), turn, len(owners)) for turn, owner in enumerate(owners)}
        counts = self._baskets.count(candidates).all()
        sums.step += 1
        for owner, share in shares.items():
            if owner != participant.me:
                yield from sums.send(owner, counts[share], widths[share])
        if participant.me in shares:
            share = shares[participant.me]
            counts = counts[share].copy()
            words = yield from sums.add_up(counts, widths[share])
            places, totals = packing.unpack_at_least(words, widths[share], self._min_count)
            check_kept(len(places), candidates.length)
            encoder = Encoder()
            write_positions(encoder, places)
            forecast = Forecast.of(candidates, candidates.subsets(places + share.start), self._min_count)
            yield from sums.announce(encoder, write_announcement(encoder, forecast, totals, self._min_count))
        del counts, widths
        payloads = yield Receive(owners, Kind.SUPPORT, sums.step)
        return participant.common(("decided", candidates.length), lambda: self._follow(candidates, shares, payloads))

    def _follow(self, candidates: Candidates, shares: Mapping[int, slice], payloads: Mapping[int, bytes]) -> Candidates:
        parts: list[tuple[I64, I64, U32]] = []
        for owner, share in shares.items():
            with decoding(self._seat, owner, payloads[owner]) as decoder:
                positions = (
                    read_positions(decoder, share.stop - share.start, limits.MAX_ITEMSETS_PER_LEVEL) + share.start
                )
                subsets = candidates.subsets(positions)
                totals = read_announcement(decoder, Forecast.of(candidates, subsets, self._min_count), self._min_count)
                if not totals.all():
                    raise BadMessageError("it lists a candidate as frequent and gives it no count")
            parts.append((positions, totals, subsets))
            check_kept(sum(len(part[0]) for part in parts), candidates.length)
        return candidates.following(*map(np.concatenate, zip(*parts, strict=True)))
