"""The choices that trade bytes against round trips. They rest on what all sites know, and none bears on the answer."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from peerd import limits
from peerd.mining.levelwise.candidates import Candidates
from peerd.protocols.coding.forecast import Forecast
from peerd.protocols.core.aggregators import Rota
from peerd.protocols.core.roster import Roster
from peerd.protocols.lean.full_count import Sheet

_SAMPLE = 1024
# Counting this many candidates in vain costs about as much as the envelopes of one more exchange.
_FEW = 32
# Past this many candidates, sending and counting them takes longer than a round trip does.
_MOST_AHEAD = 30_000


class Tactics:
    generators_only = True

    def sheets(self, candidates: Candidates, min_count: int) -> list[Sheet]:
        """What a census of this level would count, or nothing if an election costs less."""
        few = len(candidates) <= 2 * len(candidates.levels[-1]) + _FEW
        if len(candidates) > limits.MAX_ITEMSETS_PER_LEVEL or not (few or _many_are_likely(candidates, min_count)):
            return []
        sheets, size = [Sheet.of(candidates, min_count)], len(candidates)
        # Guesses may all be in vain, so they are held to the size of what the round has counted without them.
        room = size + sum(map(len, candidates.levels)) + _FEW
        while size <= _MOST_AHEAD:
            guess = sheets[-1].guess()
            if not 0 < len(guess) <= min(room, len(sheets[-1].candidates) * 5 // 4 + _FEW):
                break
            sheets.append(Sheet.of(guess, min_count))
            size, room = size + len(guess), room - len(guess)
        return sheets

    def bars(self, roster: Roster) -> list[int]:
        """Half a standard deviation under the local thresholds: a few more nominations, and far fewer polls."""
        return [max(min(least, 2), least - (isqrt(least) + 1) // 2) for least in roster.local_min_counts]

    def election_owners(self, rota: Rota, candidates: Candidates) -> list[int]:
        return rota.take(min(len(candidates), 4 * len(candidates.levels[-1])))

    def census_owners(self, rota: Rota, sheets: Sequence[Sheet]) -> list[int]:
        return rota.take(sum(len(sheet.candidates) for sheet in sheets) // 2)


def _many_are_likely(candidates: Candidates, min_count: int) -> bool:
    sample = np.arange(0, len(candidates), -(-len(candidates) // _SAMPLE))
    odds = Forecast.of(candidates, candidates.subsets(sample), min_count).odds
    return 4 * int(np.count_nonzero(odds >= Forecast.EVEN_ODDS)) >= len(sample)
