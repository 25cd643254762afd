"""Finds the threshold for `--top K` when none is given: the highest count that K rules reach."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from peerd.errors import LimitError, RoundError
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.results.glance import counted
from peerd.results.result import Result
from peerd.results.rule_query import RuleQuery
from peerd.results.rule_search import RuleSearch
from peerd.results.warning import warn

Ask = Callable[[Query], Result]

# Itemsets can multiply a thousandfold when the threshold halves, so past this many it falls in small steps.
_MANY_ITEMSETS = 5_000
_MOST_ITEMSETS = 2_000_000
_POLICY_FLOOR = "policy.least_threshold"


def find_threshold(ask: Ask, query: Query, rule_query: RuleQuery, top: int) -> Threshold:
    """Asks at falling thresholds, so that no site reveals much more than the answer needs."""
    query = replace(query, by_site=False)
    common = ask(replace(query, threshold=Threshold(Fraction(1, 2)), target="all", max_len=1))
    counts = sorted(count for batch in common.answer.itemsets() for count in batch.counts.tolist())
    # No rule is in more baskets than the second commonest item.
    count = counts[-2] if len(counts) > 1 else common.facts.min_count
    answered = failed = found = itemsets = 0
    obstacle = ""
    while True:
        try:
            result = ask(replace(query, threshold=Threshold(count)))
            rules = RuleSearch(result.kept(), result.items, rule_query).best(top, "count")
        except (LimitError, RoundError) as error:
            if not answered or (isinstance(error, RoundError) and _POLICY_FLOOR not in error.cause):
                raise
            failed = count
            obstacle = f"the policy of {error.site} forbids" if isinstance(error, RoundError) else "the limits forbid"
        else:
            if len(rules) == top:
                return Threshold(int(rules.counts[0, -1]))
            answered, found, itemsets = count, len(rules), len(result)
        if itemsets > _MOST_ITEMSETS or answered - failed <= max(1, answered // 50):
            break
        count = (answered + failed) // 2 if failed else _lowered(answered, common.facts.baskets, itemsets)

    if itemsets > _MOST_ITEMSETS:
        obstacle = f"its {itemsets:,} itemsets are too many to try"
    why = f", and {obstacle} a lower one" if obstacle else ""
    warn(f"--top {top} found only {counted(found, 'rule')}, down to a count of {answered:,}{why}.")
    return Threshold(answered)


def _lowered(count: int, baskets: int, itemsets: int) -> int:
    """Scales the odds of the support: the steps are small near 100%, where dense data changes fast."""
    odds = Fraction(count, baskets + 1 - count) * (Fraction(4, 5) if itemsets > _MANY_ITEMSETS else Fraction(1, 2))
    odds = min(odds, Fraction(50))
    return max(1, min(count - 1, int(baskets * odds / (1 + odds))))
