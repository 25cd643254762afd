"""The answer to a question, as users hold it."""

import os
from collections.abc import Callable, Generator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from peerd import limits
from peerd.errors import InputError, LimitError
from peerd.kernels.parallel import using_threads
from peerd.mining.answer import Answer
from peerd.mining.query import Target
from peerd.mining.rule_set import RuleSet
from peerd.mining.thresholds import Share
from peerd.protocols.core.outcome import Outcome
from peerd.results.base import ResultBase
from peerd.results.columns import NO_ITEMSETS, NO_RULES, Columns, itemset_columns, rule_columns
from peerd.results.item_names import read_items
from peerd.results.output.disk import while_disk_has_space
from peerd.results.output.writers import Stream, write_table
from peerd.results.rules.filters import check_named_items
from peerd.results.rules.query import Items, RuleQuery
from peerd.results.rules.search import RuleSearch
from peerd.results.stats import RoundFacts

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from peerd.results.output.arrow import ArrowBatches

Piece = TypeVar("Piece")
PathLike = str | os.PathLike[str]

_MLXTEND_FIRST = ("antecedents", "consequents", "antecedent support", "consequent support")


class Result(ResultBase):
    """Holds the itemsets compactly. Tables and rules are made when they are asked for."""

    _recommendation_rules: tuple[RuleQuery, RuleSet] | None = None

    @staticmethod
    def of_round(outcome: Outcome, seconds: float, labels: Mapping[str, str] | None = None) -> "Result":
        from peerd.mining.tree.from_lattice import LatticeMiner

        miner = LatticeMiner(outcome.lattice)
        answer = Answer(miner, outcome.query.target, outcome.query.max_len)
        result = Result(answer, RoundFacts.of(outcome, seconds), labels)
        result._search_is_timed = True
        if outcome.site_counts is not None:
            from peerd.results.by_site import SiteCounts

            result.site_counts = SiteCounts(miner, outcome.sites, outcome.site_counts)
        return result

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves out the cached tables, which can be far larger than the pattern tree."""
        cached = "itemsets", "_arrow", "_recommendation_rules"
        return {name: value for name, value in vars(self).items() if name not in cached}

    def __repr__(self) -> str:
        from peerd.results.overview import headline

        try:
            floor = self.facts.query.least_group
            return f"<peerd result: {headline(self)}{f', under a floor of {floor:,}' if floor else ''}>"
        except LimitError as error:
            return f"<peerd result: {error}>"

    def _repr_html_(self) -> str:
        from peerd.results.notebook import notebook_html

        with using_threads(self.threads):
            return notebook_html(self)

    @cached_property
    def itemsets(self) -> "pa.Table":
        """Columns: items, count, support."""
        return self._table(self._itemset_columns(self.kept()))

    def to_pandas(self, target: Target | None = None) -> "pd.DataFrame":
        """The itemsets as mlxtend has them. Columns: support, itemsets.

        mlxtend's `association_rules` needs every frequent itemset: of a closed or maximal result, ask for "all".
        """
        from peerd.results.output.dataframes import frame_of

        answer = self.kept() if target in (None, self.answer.target) else self._answer_for(target)
        batches = self._itemset_columns(answer)
        return frame_of([{"support": batch["support"], "itemsets": batch["items"]} for batch in batches], self.names)

    def rules(self, min_confidence: Share | None = None, **options: Any) -> "pa.Table":
        """Columns: antecedents, consequents, count, the measures and, after a `by_site` round, each site's figures.

        The options are those of `peerd mine`, such as min_lift=2, require_consequent="milk", sort="lift" or top=10.
        """
        return self._table(self._rule_batches(self.checked_query(options, min_confidence)))

    def rules_to_pandas(self, min_confidence: Share | None = None, **options: Any) -> "pd.DataFrame":
        """`rules` as mlxtend's `association_rules` gives them, with peerd's own columns last."""
        from peerd.results.output.dataframes import frame_of

        batches = self._rule_batches(self.checked_query(options, min_confidence))
        order = sorted(batches[0], key=lambda name: (name not in _MLXTEND_FIRST, name == "count"))
        return frame_of([{name: batch[name] for name in order} for batch in batches], self.names)

    def recommend(self, cart: Items, top: int | None = 10, **options: Any) -> "pa.Table":
        """The items to recommend with `cart`, best first. Columns: item, because, count, support, confidence, lift.

        Each item comes with its most confident rule whose antecedents, `because`, are in the cart and whose lift is at
        least 1. The options are those of `rules`.
        """
        import pyarrow as pa

        from peerd.results.rules.recommend import best_recommendations

        usual = RuleQuery(0, 1, ("support", "confidence", "lift"), min_lift=1, sort="confidence")
        query = usual.changed({**options, "top": top, "max_consequent": 1})
        check_named_items(query, self.items, self.facts.min_count, self.facts.query.least_group)
        chosen = replace(query, top=None, sort=None, measures=())
        with using_threads(self.threads):
            cached = self._recommendation_rules
            if cached is None or cached[0] != chosen:
                answer = self.kept() if self.answer.target == "all" else self._answer_for("all")
                cached = self._recommendation_rules = chosen, RuleSearch(answer, self.items, chosen).all()
        in_cart = self.items.marks(read_items(cart))
        sort = query.sort or "confidence"
        best = best_recommendations(cached[1], in_cart, self._measurer, sort, query.top).batch()
        table = self._table([rule_columns(best, self._measurer.columns(best, query.measures))])
        items = table["consequents"].chunk(0).values.cast(pa.string())
        return table.drop_columns("consequents").rename_columns({"antecedents": "because"}).add_column(0, "item", items)

    def diff(self, later: "Result", min_change: Share | None = None, **options: Any) -> "pa.Table":
        """The rules that appeared, vanished or moved from this result to `later`. The options are those of `rules`."""
        from peerd.results.output.arrow import ArrowBatches
        from peerd.results.rules.diff import Diff

        with using_threads(self.threads):
            diff = Diff.of_results(self, later, self.rule_query.changed({"top": None, **options}), min_change)
            return _table(ArrowBatches(diff.names), list(diff.batches()))

    def write_itemsets(self, path: PathLike) -> None:
        with self._searching():
            self._write(
                Path(path),
                itemset_columns(NO_ITEMSETS),
                lambda convert: self.answer.map_itemsets(lambda batch: convert(itemset_columns(batch))),
            )

    def write_rules(self, path: PathLike, min_confidence: Share | None = None, **options: Any) -> int:
        """Returns the number of rules."""
        query = self.checked_query(options, min_confidence)
        with using_threads(self.threads):
            search = RuleSearch(self.kept(), self.items, query)
            shape = self.rule_columns(self.answer, query.measures)(NO_RULES)
            self._write(Path(path), shape, lambda convert: self._map(search, convert, limits.MAX_RULES_IN_FILE))
        return min(search.found, query.top or search.found)

    def write_report(self, path: PathLike) -> None:
        """One HTML file that works offline."""
        from peerd.results.report import write_report

        with using_threads(self.threads):
            write_report(self, Path(path))

    def _answer_for(self, target: Target | None) -> Answer:
        query = replace(self.facts.query, target=target or "all")
        if query.target != "all" and query.max_len and self.answer.target == "all":
            raise InputError(f"with max_len, {query.target} itemsets need a search of their own: mine with that target")
        return Answer(self.answer.miner, query.target, query.max_len, target_is_fixed=True)

    def _write(self, path: Path, shape: Columns, stream: Stream) -> None:
        ways = self.answer.ways_to_shrink()
        write_table(path, shape, self.names, lambda convert: while_disk_has_space(path, stream(convert), ways))

    def _map(self, search: RuleSearch, convert: Callable[[Columns], Piece], limit: int) -> Generator[Piece, None, None]:
        columns_of = self.rule_columns(search.answer, search.query.measures)
        return search.map(lambda batch: convert(columns_of(batch)), limit, len(columns_of(NO_RULES)))

    def _rule_batches(self, query: RuleQuery) -> list[Columns]:
        with using_threads(self.threads):
            search = RuleSearch(self.kept(), self.items, query)
            batches = list(self._map(search, lambda columns: columns, limits.MAX_RULES_IN_MEMORY))
            return batches or [self.rule_columns(self.answer, query.measures)(NO_RULES)]

    def _itemset_columns(self, answer: Answer) -> list[Columns]:
        with using_threads(self.threads):
            return list(map(itemset_columns, answer.itemsets() or [NO_ITEMSETS]))

    @cached_property
    def _arrow(self) -> "ArrowBatches":
        from peerd.results.output.arrow import ArrowBatches

        return ArrowBatches(self.names)

    def _table(self, batches: list[Columns]) -> "pa.Table":
        return _table(self._arrow, batches)


def _table(convert: "ArrowBatches", batches: list[Columns]) -> "pa.Table":
    import pyarrow as pa

    return pa.Table.from_batches(list(map(convert, batches)))
