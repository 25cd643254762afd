"""Recommends items for a cart."""

import numpy as np

from peerd.kernels import rule_filters
from peerd.kernels.arrays import U8
from peerd.mining.rule_set import RuleSet
from peerd.results.rules.measures import Measurer


def best_recommendations(rules: RuleSet, in_cart: U8, measurer: Measurer, sort: str, most: int | None) -> RuleSet:
    """Of rules with one consequent, the best for each item that the cart lacks, if the cart has its antecedents."""
    present = rule_filters.count_marked(rules.antecedents.offsets, rules.antecedents.values, in_cart)
    rules = rules.where((present == rules.antecedents.lengths()) & (in_cart[rules.consequents.values] == 0))
    order = rules.order(measurer.sort_keys(rules, sort))
    _, firsts = np.unique(rules.consequents.values[order], return_index=True)
    return rules.take(order[np.sort(firsts)[:most]])
