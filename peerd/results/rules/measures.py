"""How strong a rule is, and how likely it is to be chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import comb, log

import numpy as np

from peerd.kernels import fisher
from peerd.kernels import measures as kernel
from peerd.kernels.arrays import F64, U32
from peerd.kernels.tiers import tuned
from peerd.mining.rule_set import RuleSet
from peerd.mining.rules import RuleBatch

P_VALUES = ("p_value", "p_adjusted")
MEASURES = (*kernel.NAMES, *P_VALUES)
SIGNIFICANCE = 0.05


def measure(name: str, counts: U32, baskets: int) -> F64:
    """Any measure but the p-values."""
    values = np.empty(counts.shape[1])
    tuned(kernel.compute)(name, counts, baskets, values)
    return values


@lru_cache(maxsize=256)
def _log_corrections(items: int, longest: int) -> F64:
    """By a rule's length, the logarithm of what its p-value is multiplied by.

    The search in effect considered every rule that the frequent items can form, and dropping those with low
    counts is already a test. So Bonferroni's correction counts them all: C(items, k) itemsets of k items, each with
    2^(k-1) - 1 splits, since a rule and its converse are one test. Length k gets 1 / (k (k - 1)) of the error rate,
    which adds up to 1 over all lengths.
    """
    tests = [comb(items, k) * (2 ** (k - 1) - 1) * k * (k - 1) for k in range(2, longest + 1)]
    return np.array([0, 0, *map(log, tests)], np.float64)


@dataclass(frozen=True)
class Measurer:
    baskets: int
    frequent_items: int

    def columns(self, rules: RuleBatch | RuleSet, names: Sequence[str]) -> dict[str, F64]:
        values = np.empty((len(names), len(rules)))
        log_p = fisher.log_p_values(rules.counts, self.baskets) if set(names) & set(P_VALUES) else None
        compute = tuned(kernel.compute)
        for name, column in zip(names, values, strict=True):
            if log_p is not None and name in P_VALUES:
                np.exp(log_p if name == "p_value" else self._adjusted(rules, log_p), out=column)
            else:
                compute(name, rules.counts, self.baskets, column)
        return dict(zip(names, values, strict=True))

    def sort_keys(self, rules: RuleSet, name: str) -> F64:
        """The strongest rule has the lowest key."""
        if name not in P_VALUES:
            return -measure("support" if name == "count" else name, rules.counts, self.baskets)
        log_p = fisher.log_p_values(rules.counts, self.baskets)
        return log_p if name == "p_value" else self._adjusted(rules, log_p)

    def _adjusted(self, rules: RuleBatch | RuleSet, log_p: F64) -> F64:
        lengths = np.diff(rules.antecedents.offsets + rules.consequents.offsets)
        corrections = _log_corrections(self.frequent_items, int(lengths.max(initial=0)))
        return np.minimum(log_p + corrections[lengths], 0.0, dtype=np.float64)
