"""The choices that trade bytes against round trips. They rest on what all sites know, and none bears on the answer."""

import os
from collections.abc import Sequence
from math import isqrt

import numpy as np

from peerd.mining.candidates import Candidates
from peerd.protocols.lean.census import Sheet
from peerd.protocols.lean.forecast import Forecast
from peerd.protocols.lean.owners import Rota
from peerd.protocols.roster import Roster

K = dict(z=0.5, frac=0.0, ratio=2, hope=0.25, growth=1.25, most=30000, few=32)
_SAMPLE = 1024


class Tactics:
    generators_only = True

    def sheets(self, candidates: Candidates, min_count: int) -> list[Sheet]:
        """What a census of this level would count, or nothing if an election costs less."""
        if len(candidates) > K["ratio"] * len(candidates.levels[-1]):
            sample = np.arange(0, len(candidates), -(-len(candidates) // _SAMPLE))
            odds = Forecast.of(candidates, candidates.subsets(sample), min_count).odds
            if np.count_nonzero(odds >= Forecast.EVEN_ODDS) < K["hope"] * len(sample):
                return []
        sheets, size = [Sheet.of(candidates, min_count)], len(candidates)
        while size <= K["most"]:
            guess = sheets[-1].guess()
            if not 0 < len(guess) <= K["growth"] * len(sheets[-1].candidates) + K["few"]:
                break
            sheets.append(Sheet.of(guess, min_count))
            size += len(guess)
        return sheets

    def bars(self, roster: Roster) -> list[int]:
        return [max(min(t, 2), int(t - K["z"] * t**.5 - K["frac"] * t + .5)) for t in roster.local_min_counts]

    def election_owners(self, rota: Rota, candidates: Candidates) -> list[int]:
        return rota.take(min(len(candidates), 4 * len(candidates.levels[-1])))

    def census_owners(self, rota: Rota, sheets: Sequence[Sheet]) -> list[int]:
        return rota.take(sum(len(sheet.candidates) for sheet in sheets) // 2)
