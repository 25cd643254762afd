"""What a person is shown of a result: a headline and the strongest rules, in bounded time and memory."""

from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from peerd.mining.answer import Answer
from peerd.mining.rule_set import RuleSet
from peerd.mining.tree.blocks import Block
from peerd.mining.tree.supports import SupportTable
from peerd.results.base import ResultBase
from peerd.results.columns import as_rows
from peerd.results.rules.measures import measure
from peerd.results.rules.query import RuleQuery
from peerd.results.rules.search import DEFAULT_SORT, RuleSearch, TooManyRulesError
from peerd.wording import counted, percent

SHOWN_MEASURES = ("support", "confidence", "lift", "p_adjusted")
QUICK_WORK = 5_000_000
"""Rules, or items of all itemsets together, that take a fraction of a second to go through."""

_READABLE_LENGTHS = (4, 3, 2)


@dataclass(frozen=True)
class Overview:
    rows: list[dict[str, Any]]
    sort: str
    total: int
    """How many rules the shown ones were chosen from."""
    restriction: str = ""
    """Says which rules were searched, if there were too many to search them all."""
    advice: str = ""
    """What to try, if there is no rule."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def title(self) -> str:
        shown = f"The top {len(self):,} of " if len(self) < self.total else ""
        return f"{shown}{counted(self.total, 'rule')}, by {self.sort}"


def _plain_percent(share: Fraction) -> str:
    return f"{100 * float(share):g}%"


def headline(result: ResultBase) -> str:
    facts = result.facts
    kind = "frequent" if facts.query.target == "all" else facts.query.target
    length = f" of at most {counted(facts.query.max_len, 'item')}" if facts.query.max_len else ""
    sites = f" at {len(facts.sites):,} sites" if len(facts.sites) > 1 else ""
    share = f" ({percent(facts.min_count / facts.baskets)})" if facts.min_count <= facts.baskets else ""
    return (
        f"{counted(len(result), f'{kind} itemset')}{length} in {counted(facts.baskets, 'basket')}{sites}, "
        f"with a count of at least {facts.min_count:,}{share}"
    )


def conditions(query: RuleQuery) -> str:
    longest = [f"--max-consequent {query.max_consequent}"] if query.max_consequent else []
    return ", ".join([f"confidence at least {_plain_percent(query.confidence)}", *longest, *query.narrowing])


def overview_of(result: ResultBase, most: int, work: int = QUICK_WORK) -> Overview:
    """With `top` in the result's rule query every rule is searched, since the user asked for just those."""
    query = result.checked_query({})
    sort = query.sort or DEFAULT_SORT
    search, rules, restriction = _search(result, query, min(most, query.top or most), sort, work)
    measures = [*SHOWN_MEASURES, *{sort} - {"count", *SHOWN_MEASURES}]
    rows = as_rows(result.rule_columns(search.answer, measures)(rules.batch()), result.names)
    advice = "" if len(rules) else _advice(result, search, bool(restriction))
    return Overview(rows, sort, search.found, restriction, advice)


def _search(result: ResultBase, query: RuleQuery, most: int, sort: str, work: int) -> tuple[RuleSearch, RuleSet, str]:
    answer, too_many = result.kept(), "There are too many rules to go through at a glance, so these are only"
    single = replace(query, max_consequent=1)
    if query.top or _is_small(answer, work):
        search = RuleSearch(answer, result.items, query, None if query.top else work)
        with suppress(*() if query.top else (TooManyRulesError,)):
            return search, search.best(most, sort), ""
        search = RuleSearch(answer, result.items, single)
        return search, search.best(most, sort), f"{too_many} those with one consequent."

    lengths = [length for length in _READABLE_LENGTHS if length <= answer.max_len] or [1]
    length = next((each for each in lengths[:-1] if _tree(answer, each, work, "total_length") is not None), lengths[-1])
    search = RuleSearch(Answer(answer.miner, "all", length, target_is_fixed=True), result.items, single)
    source = "" if answer.target == "all" else f", from all frequent itemsets and not just the {answer.target} ones"
    return search, search.best(most, sort), f"{too_many} those of up to {length} items with one consequent{source}."


def _is_small(answer: Answer, work: int) -> bool:
    if sum(block.total_length for block in answer.keep()) > work:
        return False
    if answer.target != "all" and "supports" not in vars(answer):
        # A few maximal itemsets may stand for billions of frequent ones, whose counts their rules need.
        blocks = _tree(answer, answer.max_len, work, "nodes")
        if blocks is None:
            return False
        answer.supports = SupportTable(blocks, answer.miner.baskets, answer.max_len)
    return True


def _tree(answer: Answer, max_len: int, most: int, size: str) -> list[Block] | None:
    """The tree of all frequent itemsets, unless its `size` is past `most`."""
    kept = []
    with closing(answer.miner.blocks("all", max_len)) as blocks:
        for block in blocks:
            kept.append(block)
            most -= getattr(block, size)
            if most < 0:
                return None
    return kept


def _advice(result: ResultBase, search: RuleSearch, restricted: bool) -> str:
    facts, query, max_len = result.facts, search.query, result.facts.query.max_len
    if facts.min_count <= 2 * facts.query.least_group:
        more = "A lower support finds no more under this floor. Mine a longer period, or coarser items."
    elif facts.min_count == 1:
        more = "Check the options that split the input into baskets and items."
    elif query.top or max_len == 1:
        more = "Lower the support."
    else:
        more = "Lower the support, or pass --top 20 in its place to have one found."
    if not result.names:
        passes = " and passes the floor" * bool(facts.query.least_group)
        return f"No item is in {counted(facts.min_count, 'basket')} or more{passes}. {more}"
    if search.searched:
        return f"None of the {counted(search.searched, 'rule')} meets {', '.join(query.narrowing)}. Loosen that."
    if not _has_pairs(search.answer.keep()):
        with closing(search.answer.miner.blocks("all", 2)) as pairs:
            if max_len == 1 or (max_len and _has_pairs(pairs)):
                return "There are no rules, since no itemset has two items. Raise --max-len."
        return f"There are no rules, since no two items are together in {counted(facts.min_count, 'basket')}. {more}"
    if restricted:
        return "None of those reaches the confidence. Lower --min-confidence, or pass --top K to search all rules."
    best = RuleSearch(search.answer, result.items, RuleQuery(0, max_consequent=1)).best(1, "confidence")
    return (
        f"No rule has a confidence of {_plain_percent(query.confidence)}: the highest is "
        f"{percent(measure('confidence', best.counts, facts.baskets)[0])}. "
        f"Lower --min-confidence{' or the support' if facts.min_count > 1 else ''}."
    )


def _has_pairs(blocks: Iterable[Block]) -> bool:
    """Whether any itemset has two items or more."""
    return any(block.total_length > block.itemsets for block in blocks)


def cautions(row: dict[str, Any], result: ResultBase) -> list[str]:
    """What speaks against a rule of a by-site round."""
    if result.site_counts is None:
        return []
    from peerd.results.by_site import LIFT_WITHIN, ONE_SITE, REVERSES, at_site

    found = [f"reverses at the sites (lift {row[LIFT_WITHIN]:.2f} within them)"] if row[REVERSES] else []
    if row[ONE_SITE]:
        found.append(f"rests on {max(result.site_counts.names, key=lambda site: row[at_site('count', site)])}")
    return found
