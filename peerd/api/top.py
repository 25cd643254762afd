"""Finds the threshold for `--top K` when none is given: the highest count that K rules reach."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from peerd.errors import Code, LimitError, RoundError
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.results.result import Result
from peerd.results.rules.filters import check_named_items
from peerd.results.rules.query import RuleQuery
from peerd.results.rules.search import RuleSearch
from peerd.wording import counted

# Itemsets can multiply a thousandfold when the threshold halves, so past this many it falls in small steps.
_MANY_ITEMSETS = 5_000
_MAX_ITEMSETS = 2_000_000


def find_threshold(
    run_query: Callable[[Query], Result], query: Query, rule_query: RuleQuery, top: int, warn: Callable[[str], object]
) -> Threshold:
    """Runs the query at falling thresholds, so that no site reveals much more than the answer needs.

    Until the items that a rule would need are frequent, it asks for single items only.
    """
    # A few frequent items are too little to judge grains by. The last round does that.
    query = replace(query, by_site=False, allow_mixed_grains=True)
    singles = replace(query, target="all", max_len=1)
    result = run_query(replace(singles, threshold=Threshold(Fraction(1, 2))))
    answered, failed, found, obstacle = result.facts.min_count, 0, 0, ""
    ceiling = _ceiling(result, rule_query)
    count = ceiling or _lowered(answered, result)
    while True:
        try:
            tried = run_query(replace(query if ceiling else singles, threshold=Threshold(count)))
            rules = RuleSearch(tried.kept(), tried.items, rule_query).best(top, "count")
        except (LimitError, RoundError) as error:
            if count >= answered or (isinstance(error, RoundError) and error.code != Code.THRESHOLD_TOO_LOW):
                raise
            failed = count
            obstacle = f"the policy of {error.site} forbids" if isinstance(error, RoundError) else "the limits forbid"
        else:
            if len(rules) == top:
                return Threshold(int(rules.counts[0, -1]))
            if not ceiling and (ceiling := _ceiling(tried, rule_query)):
                count = ceiling
                continue
            result, answered, found = tried, count, len(rules)
        if len(result) > _MAX_ITEMSETS:
            obstacle = f"its {len(result):,} itemsets are too many to try"
            break
        if answered <= 2 * result.facts.query.least_group:
            obstacle = "nothing passes the floor with"
            break
        if answered - failed <= max(1, answered // 50):
            break
        count = (answered + failed) // 2 if failed else _lowered(answered, result)

    check_named_items(rule_query, result.items, answered, result.facts.query.least_group)
    why = f", and {obstacle} a lower one" if obstacle else ""
    warn(f"--top {top} found only {counted(found, 'rule')}, down to a count of {answered:,}{why}.")
    return Threshold(answered)


def _ceiling(singles: Result, rule_query: RuleQuery) -> int:
    """The highest count that a rule could have, or 0 if that is below the threshold of `singles`."""
    counts = np.zeros(len(singles.names), np.int64)
    for batch in singles.answer.itemsets():
        counts[batch.items.ids] = batch.counts
    required = [name for option, names in rule_query.named_items.items() if "require" in option for name in names]
    if len(counts) < 2 or not all(name in singles.items for name in required):
        return 0
    return int(counts[singles.items.marks(required) > 0].min(initial=np.sort(counts)[-2]))


def _lowered(count: int, result: Result) -> int:
    """Scales the odds of the support: the steps are small near 100%, where dense data changes fast."""
    baskets = result.facts.baskets
    odds = Fraction(count, baskets + 1 - count) * (Fraction(4, 5) if len(result) > _MANY_ITEMSETS else Fraction(1, 2))
    odds = min(odds, Fraction(50))
    return max(1, min(count - 1, int(baskets * odds / (1 + odds))))
