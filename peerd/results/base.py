"""The base of `Result`: the answer and the round's figures, which the overview, the diff and the report read."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from peerd.kernels.parallel import using_threads
from peerd.mining.answer import Answer
from peerd.mining.rules import RuleBatch
from peerd.mining.thresholds import Share
from peerd.results.columns import Columns, rule_columns, shown_names
from peerd.results.item_names import ItemNames
from peerd.results.rules.filters import check_named_items
from peerd.results.rules.measures import Measurer
from peerd.results.rules.query import RuleQuery
from peerd.results.stats import RoundFacts

if TYPE_CHECKING:
    from peerd.results.by_site import SiteCounts


class ResultBase:
    def __init__(self, answer: Answer, facts: RoundFacts, labels: Mapping[str, str] | None = None) -> None:
        self.answer = answer
        self.facts = facts
        self.names = shown_names(answer.miner.sorted_names, labels or {})
        """The frequent items, as they are shown."""
        self.items = ItemNames(answer.miner.sorted_names, self.names)
        self.rule_query = RuleQuery()
        """What `rules` does unless told otherwise."""
        self.threads: int | None = None
        self.site_counts: SiteCounts | None = None
        self._search_is_timed = False

    def __len__(self) -> int:
        with self._searching():
            return self.answer.count()

    @property
    def stats(self) -> dict[str, Any]:
        itemsets = len(self)
        return self.facts.stats(itemsets)

    def kept(self) -> Answer:
        """The answer, once its itemsets are in memory."""
        with self._searching():
            self.answer.keep()
        return self.answer

    def checked_query(self, options: Mapping[str, Any], min_confidence: Share | None = None) -> RuleQuery:
        given = {} if min_confidence is None else {"min_confidence": min_confidence}
        query = self.rule_query.changed({**given, **options})
        check_named_items(query, self.items, self.facts.min_count, self.facts.query.least_group)
        return query

    def rule_columns(self, answer: Answer, measures: Sequence[str]) -> Callable[[RuleBatch], Columns]:
        """What turns a batch of that answer's rules into columns."""
        at_sites = self.site_counts.figures(answer.max_len) if self.site_counts else lambda _: {}
        return lambda batch: rule_columns(batch, {**self._measurer.columns(batch, measures), **at_sites(batch)})

    @contextmanager
    def _searching(self) -> Iterator[None]:
        """One site searches its baskets when the itemsets are first needed. That is part of the result's seconds."""
        started = time.perf_counter()
        with using_threads(self.threads):
            yield
        if not self._search_is_timed:
            self._search_is_timed = True
            self.facts = replace(self.facts, seconds=self.facts.seconds + time.perf_counter() - started)

    @property
    def _measurer(self) -> Measurer:
        return Measurer(self.facts.baskets, len(self.names))
