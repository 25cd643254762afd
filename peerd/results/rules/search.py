"""Finds the rules of a query: as a stream, in order, or only the best."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import cached_property
from math import ceil, inf
from typing import TypeVar

import numpy as np

from peerd import limits
from peerd.errors import LimitError
from peerd.kernels import rule_filters
from peerd.kernels.parallel import thread_count
from peerd.kernels.streaming import stream_tasks
from peerd.mining.advice import higher_support, shorter_itemsets
from peerd.mining.answer import Answer
from peerd.mining.rows import Rows
from peerd.mining.rule_set import RuleSet
from peerd.mining.rules import RuleBatch
from peerd.mining.tree.expand import ItemsetBatch
from peerd.results.item_names import ItemNames
from peerd.results.rules.filters import Condition, conditions_of
from peerd.results.rules.measures import MEASURES, Measurer
from peerd.results.rules.query import RuleQuery
from peerd.wording import one_of

Piece = TypeVar("Piece")

DEFAULT_SORT = "lift"

_USUAL_COLUMNS = 3 + len(MEASURES)
_CELLS_PER_PIECE = 1 << 19
# Past this many cells a stream is counted to its end before it goes on, so that a refusal comes before a full disk.
_UNCOUNTED_CELLS = 50_000_000
_RULES_BEFORE_LOWER_BOUND = 1_000_000
_USUAL_LENGTH = 40


class TooManyRulesError(LimitError):
    """There are more rules than can be listed, or searched."""


class RuleSearch:
    """`max_searched` bounds the rules that reach the confidence, before the other filters."""

    def __init__(self, answer: Answer, items: ItemNames, query: RuleQuery, max_searched: int | None = None) -> None:
        self.answer = answer
        self.items = items
        self.query = query
        self.measurer = Measurer(answer.miner.baskets, len(items.own))
        self._max_searched = max_searched or limits.MAX_RULES_IN_FILE
        self.searched = 0
        self.found = 0
        """With `searched`, the rules of the last pass that ran to its end."""

    def map(self, convert: Callable[[RuleBatch], Piece], limit: int, columns: int) -> Generator[Piece, None, None]:
        """Converts each batch on a worker thread. A table with more than the usual `columns` may have fewer rows."""
        limit = limit * _USUAL_COLUMNS // max(columns, _USUAL_COLUMNS)
        if self.query.sort or self.query.top:
            ordered = self.best(self.query.top, self.query.sort or DEFAULT_SORT, limit)
            yield from self._in_pieces(iter([ordered]), convert, columns)
        elif columns > _USUAL_COLUMNS:
            with closing(self._limited(RuleSet.of, limit, columns)) as parts:
                yield from self._in_pieces(parts, convert, columns)
        else:
            yield from self._limited(convert, limit, columns)

    def all(self, limit: int | None = None, *, top_helps: bool = False) -> RuleSet:
        limit = min(limit or limits.MAX_RULES_IN_MEMORY, limits.MAX_RULES_IN_MEMORY)
        return RuleSet.concatenate(list(self._limited(RuleSet.of, limit, columns=5, top_helps=top_helps)))

    def best(self, most: int | None, sort: str, limit: int | None = None) -> RuleSet:
        """The first `most` in order, found in memory that grows with `most` alone."""
        if most is None or most > min(limit or inf, limits.MAX_RULES_IN_MEMORY):
            rules = self.all(limit, top_helps=True)
            return rules.take(rules.order(self.measurer.sort_keys(rules, sort)))
        worst = inf, 0

        def not_worse(batch: RuleBatch) -> RuleSet:
            rules, (key, count) = RuleSet.of(batch), worst
            keys = self.measurer.sort_keys(rules, sort)
            return rules.where((keys < key) | ((keys == key) & (rules.counts[0] >= count)))

        def top_of(parts: list[RuleSet]) -> RuleSet:
            rules = RuleSet.concatenate(parts)
            return rules.take(rules.order(self.measurer.sort_keys(rules, sort), most))

        held, size = [], 0
        with closing(self._pass(not_worse)) as stream:
            for _, rules in stream:
                if len(rules):
                    held.append(rules)
                    size += len(rules)
                if size >= 2 * most:
                    held, size = [top_of(held)], most
                    worst = self.measurer.sort_keys(held[0], sort)[-1], held[0].counts[0, -1]
        return top_of(held)

    @cached_property
    def _conditions(self) -> list[Condition]:
        return conditions_of(self.query, self.answer, self.items, self.measurer)

    @cached_property
    def _lower_bound(self) -> float:
        """At least this many rules reach the confidence. It is much quicker to tell than their number."""
        confidence, longest = self.query.confidence, min(self.query.max_consequent or inf, self.answer.max_len)
        if longest == 1:
            return 0
        ranks = np.argsort(self.answer.miner.ids_by_rank).astype(np.uint32)
        counts = self.answer.supports.counts(Rows(np.arange(len(ranks) + 1), ranks))
        needed = np.array([ceil(confidence * count) for count in counts.tolist()], np.int64)

        def certain(batch: ItemsetBatch) -> float:
            return rule_filters.certain_rules(batch.items.offsets, batch.items.ids, batch.counts, needed, int(longest))

        rules = 0.0
        with closing(self.answer.map_itemsets(certain)) as batches:
            while rules <= self._max_searched and (more := next(batches, None)) is not None:
                rules += more
        return rules

    def _pass(self, convert: Callable[[RuleBatch], Piece]) -> Generator[tuple[int, Piece], None, None]:
        conditions = self._conditions

        def filtered(batch: RuleBatch) -> tuple[int, int, Piece]:
            kept = batch
            if conditions:
                rules = RuleSet.of(batch)
                for condition in conditions:
                    rules = rules.where(condition(rules))
                kept = rules.batch()
            return len(batch), len(kept), convert(kept)

        searched = found = 0
        # A closed itemset may have thousands of items, and then even its first rules take long.
        if any(block.longest > _USUAL_LENGTH for block in self.answer.keep()):
            self._check_searchable(self._lower_bound)
        with closing(self.answer.map_rules(self.query.confidence, self.query.max_consequent, filtered)) as pieces:
            for before, after, piece in pieces:
                searched, found = searched + before, found + after
                self._check_searchable(max(searched, self._lower_bound if searched > _RULES_BEFORE_LOWER_BOUND else 0))
                if after:
                    yield found, piece
        self.searched, self.found = searched, found

    def _check_searchable(self, rules: float) -> None:
        if rules > self._max_searched:
            raise self._too_many(f"{self._max_searched:,} rules to go through", [])

    def _too_many(self, what: str, first_ways: list[str]) -> TooManyRulesError:
        miner, max_len = self.answer.miner, self.answer.max_len
        ways = [*first_ways, *higher_support(miner.min_count, miner.baskets)]
        # Items that are in every basket make only rules with a confidence of 1.
        if self.query.confidence < 1 and miner.min_count < miner.baskets:
            ways.append("raise --min-confidence")
        if self.query.max_consequent != 1 and max_len > 2:
            ways.append("set --max-consequent 1")
        ways += shorter_itemsets(max_len)
        return TooManyRulesError(f"there are more than {what}. {one_of(ways or ['leave some items out of the input'])}")

    def _limited(
        self, convert: Callable[[RuleBatch], Piece], limit: int, columns: int, top_helps: bool = True
    ) -> Generator[Piece, None, None]:
        known_to_fit = self.query.max_consequent == 1 and sum(b.total_length for b in self.answer.keep()) <= limit
        with closing(self._pass(convert)) as pieces:
            for found, piece in pieces:
                if not known_to_fit and (found > limit or found * columns > _UNCOUNTED_CELLS):
                    if self._exceeds(limit):
                        top_helps = top_helps and self._lower_bound <= self._max_searched
                        top = ["lower --top" if self.query.top else "pass --top K"] if top_helps else []
                        raise self._too_many(f"{limit:,} rules, too many to list", top)
                    known_to_fit = True
                yield piece

    def _exceeds(self, limit: int) -> bool:
        if not self._conditions and self._lower_bound > limit:
            return True
        with closing(self._pass(len)) as counted:
            return any(found > limit for found, _ in counted)

    @staticmethod
    def _in_pieces(
        parts: Iterator[RuleSet], convert: Callable[[RuleBatch], Piece], columns: int
    ) -> Generator[Piece, None, None]:
        pieces = (piece for part in parts for piece in part.pieces(max(_CELLS_PER_PIECE // columns, 1024)))
        return stream_tasks(lambda piece, emit: emit(convert(piece.batch())), pieces, 2 * thread_count())
