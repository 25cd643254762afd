"""The choices that trade bytes against round trips. They use only what all sites know, and never change the answer."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from peerd import limits
from peerd.mining.levelwise.candidates import Candidates
from peerd.protocols.coding.forecast import Forecast
from peerd.protocols.core.aggregators import AggregatorRotation
from peerd.protocols.core.roster import Roster
from peerd.protocols.lean.full_count import PlannedLevel

_SAMPLE = 1024
# Counting this many needless candidates costs about as much as the message headers of one more exchange.
_FEW = 32
# Past this many candidates, sending and counting them takes longer than a round trip does.
_MAX_LOOKAHEAD = 30_000


class Heuristics:
    generators_only = True

    def plans(self, candidates: Candidates, min_count: int) -> list[PlannedLevel]:
        """The levels that a full count would cover, beginning with this one. Empty if polling costs less."""
        few = len(candidates) <= 2 * len(candidates.levels[-1]) + _FEW
        if len(candidates) > limits.MAX_ITEMSETS_PER_LEVEL or not (few or _many_are_likely(candidates, min_count)):
            return []
        plans, size = [PlannedLevel.of(candidates, min_count)], len(candidates)
        # Speculative candidates may all be wasted, so they are limited to as many as the round has without them.
        budget = size + sum(map(len, candidates.levels)) + _FEW
        while size <= _MAX_LOOKAHEAD:
            speculative = plans[-1].speculate()
            if not 0 < len(speculative) <= min(budget, len(plans[-1].candidates) * 5 // 4 + _FEW):
                break
            plans.append(PlannedLevel.of(speculative, min_count))
            size, budget = size + len(speculative), budget - len(speculative)
        return plans

    def report_thresholds(self, roster: Roster) -> list[int]:
        """Half a standard deviation under the local thresholds: a few more counts reported, and far fewer polled."""
        return [max(min(local, 2), local - (isqrt(local) + 1) // 2) for local in roster.local_min_counts]

    def polling_aggregators(self, rotation: AggregatorRotation, candidates: Candidates) -> list[int]:
        return rotation.take_for(min(len(candidates), 4 * len(candidates.levels[-1])))

    def full_count_aggregators(self, rotation: AggregatorRotation, plans: Sequence[PlannedLevel]) -> list[int]:
        return rotation.take_for(sum(len(plan.candidates) for plan in plans) // 2)


def _many_are_likely(candidates: Candidates, min_count: int) -> bool:
    sample = np.arange(0, len(candidates), -(-len(candidates) // _SAMPLE))
    odds = Forecast.of(candidates, candidates.subsets(sample), min_count).odds
    return 4 * int(np.count_nonzero(odds >= Forecast.EVEN_ODDS)) >= len(sample)
