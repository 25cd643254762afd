"""Each rule's figures at each site, and the flags for a pooled rule that misleads."""

from collections.abc import Callable, Sequence

import numpy as np

from peerd.kernels import rule_filters
from peerd.kernels.arrays import F64, I64, U32
from peerd.mining.rule_set import RuleSet
from peerd.mining.rules import RuleBatch
from peerd.mining.tree.from_lattice import LatticeMiner
from peerd.mining.tree.supports import SupportTable
from peerd.protocols.core.outcome import SiteFigures
from peerd.results.rules.measures import measure

Figures = dict[str, I64 | F64]

SITE_MEASURES = ("support", "confidence", "lift")
LIFT_WITHIN, REVERSES, ONE_SITE = "lift within sites", "reverses", "rests on one site"

_TIMES_RARER_ELSEWHERE = 10
# A sum of fractions that is exactly 1 may come out a little off.
_ROUNDING = 1e-9


def at_site(figure: str, site: str) -> str:
    return f"{figure} at {site}"


class SiteCounts:
    def __init__(self, miner: LatticeMiner, sites: Sequence[SiteFigures], counts: Sequence[Sequence[U32]]) -> None:
        self.names = [site.name for site in sites]
        self._miner = miner
        self._baskets = np.array([site.baskets or 0 for site in sites], np.uint32)
        # As in `LatticeMiner.rows`, row 0 is the empty itemset.
        self._counts = np.array([np.concatenate([[n], *own]) for n, own in zip(self._baskets, counts, strict=True)])
        self._rows: dict[int, SupportTable] = {}

    def figures(self, max_len: int) -> Callable[[RuleBatch], Figures]:
        """What makes the columns of rules that have at most `max_len` items."""
        if max_len not in self._rows:
            self._rows[max_len] = self._miner.rows(max_len)
        table, ranks = self._rows[max_len].table, np.argsort(self._miner.ids_by_rank).astype(np.int32)

        def of(batch: RuleBatch) -> Figures:
            counts = self._counts.take(rule_filters.look_up(RuleSet.of(batch), table, ranks), axis=1)
            figures = self._flags(batch.counts, counts)
            for site, baskets, own in zip(self.names, self._baskets.tolist(), counts, strict=True):
                figures[at_site("count", site)] = own[0].astype(np.int64)
                figures |= {at_site(name, site): measure(name, own, baskets) for name in SITE_MEASURES}
            return figures

        return of

    def _flags(self, pooled: U32, counts: U32) -> Figures:
        """`counts` has the three rows of `pooled` for each site."""
        baskets, total = self._baskets.astype(np.float64), self._miner.baskets
        both, left, right = counts[:, 0], counts[:, 1], counts[:, 2]
        # As in the Mantel-Haenszel test: the baskets to expect if, inside each site, the two sides were independent.
        expected = (left * (right / np.maximum(baskets, 1)[:, None])).sum(axis=0)
        within, lift = pooled[0] / expected, measure("lift", pooled, total)
        reverses = ((lift > 1) & (within < 1 - _ROUNDING)) | ((lift < 1) & (within > 1 + _ROUNDING))

        there, size = both.max(axis=0).astype(np.float64), baskets[both.argmax(axis=0)]
        elsewhere = pooled[0] - there
        alone = (there > elsewhere) & (_TIMES_RARER_ELSEWHERE * elsewhere * size < there * (total - size))
        return {LIFT_WITHIN: within, REVERSES: reverses.astype(np.int64), ONE_SITE: alone.astype(np.int64)}
