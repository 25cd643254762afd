"""Keeps the rules that meet a query's conditions."""

from collections.abc import Callable
from functools import partial
from math import log

import numpy as np

from peerd.errors import InputError
from peerd.kernels import rule_filters
from peerd.kernels.arrays import U8, Flags
from peerd.mining.answer import Answer
from peerd.mining.rule_set import RuleSet
from peerd.results.item_names import ItemNames
from peerd.results.rules.measures import Measurer
from peerd.results.rules.query import RuleQuery
from peerd.results.warning import warn
from peerd.wording import counted, flag

Condition = Callable[[RuleSet], Flags]


def check_named_items(query: RuleQuery, items: ItemNames, min_count: int, floor: int = 0) -> None:
    """No rule can have an item that is not frequent: requiring one is a mistake, and excluding one may be."""
    for option, names in query.named_items.items():
        for name in names:
            if name not in items:
                absence = f"no item {name!r} is in {counted(min_count, 'basket')} or more"
                absence += f" and passes the floor of {floor:,}" if floor else ""
                message = f"{flag(option)}: {absence}. {items.advice(name, min_count)}"
                if option.startswith("require"):
                    raise InputError(message)
                warn(message)


def conditions_of(query: RuleQuery, answer: Answer, items: ItemNames, measurer: Measurer) -> list[Condition]:
    """The cheapest come first, so that the others see fewer rules."""
    conditions: list[Condition] = []
    if (lift := query.lift) is not None:
        bound = measurer.baskets, lift.numerator, lift.denominator
        conditions.append(lambda rules: rule_filters.reach_lift(rules.counts, *bound))
    for option, names in query.named_items.items():
        marks = items.marks(names)
        wanted = int(marks.sum()) + sum(name not in items for name in names) if option.startswith("require") else 0
        conditions.append(partial(_has_marked, option, marks, wanted))
    if query.non_redundant:
        table, ranks = answer.supports.table, np.argsort(answer.miner.ids_by_rank).astype(np.int32)
        conditions.append(lambda rules: rule_filters.improve(rules, table, ranks))
    if (significance := query.significance) is not None:
        conditions.append(lambda rules: measurer.sort_keys(rules, "p_adjusted") <= log(significance))
    return conditions


def _has_marked(option: str, marks: U8, wanted: int, rules: RuleSet) -> Flags:
    marked = np.zeros(len(rules), np.uint32)
    for side, other in (rules.antecedents, "consequent"), (rules.consequents, "antecedent"):
        if not option.endswith(other):
            marked += rule_filters.count_marked(side.offsets, side.values, marks)
    return np.equal(marked, wanted)
