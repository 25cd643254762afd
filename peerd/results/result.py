"""The answer to a question, as users hold it."""

import os
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from peerd import limits
from peerd.errors import LimitError
from peerd.mining.answer import Answer
from peerd.protocols.outcome import Outcome
from peerd.results.columns import NO_ITEMSETS, NO_RULES, Columns, itemset_columns, rule_columns, shown_names
from peerd.results.rule_query import RuleQuery
from peerd.results.stats import RoundFacts
from peerd.results.writers import write_table

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from peerd.results.arrow import ArrowBatches

Piece = TypeVar("Piece")


class Result:
    """Holds the itemsets compactly. Tables and rules are made when they are asked for."""

    def __init__(self, answer: Answer, facts: RoundFacts, labels: Mapping[str, str] | None = None) -> None:
        self.answer = answer
        self.facts = facts
        self.names = shown_names(answer.miner.sorted_names, labels or {})
        """The frequent items, as they are shown."""
        self.rule_query = RuleQuery()
        """What `rules` does unless told otherwise."""

    @staticmethod
    def of_round(outcome: Outcome, seconds: float, labels: Mapping[str, str] | None = None) -> "Result":
        from peerd.mining.unfold import LatticeMiner

        answer = Answer(LatticeMiner(outcome.lattice), outcome.query.target, outcome.query.max_len)
        return Result(answer, RoundFacts.of(outcome, seconds), labels)

    def __len__(self) -> int:
        return self.answer.count()

    @property
    def stats(self) -> dict[str, Any]:
        return self.facts.stats(len(self))

    @cached_property
    def itemsets(self) -> "pa.Table":
        """Columns: items, count, support."""
        return self._table(self._itemset_columns())

    def to_pandas(self) -> "pd.DataFrame":
        """The itemsets as mlxtend has them. Columns: support, itemsets."""
        from peerd.results.frames import frame_of

        batches = [{"support": batch["support"], "itemsets": batch["items"]} for batch in self._itemset_columns()]
        return frame_of(batches, self.names)

    def rules(self, min_confidence: Any = None, **options: Any) -> "pa.Table":
        """Columns: antecedents, consequents, count, and the measures. The options are `RuleQuery`'s fields."""
        query = self._rule_query(min_confidence, options)
        batches = list(self.map_rules(query, lambda columns: columns, limits.MAX_RULES_IN_MEMORY))
        return self._table(batches or [self._no_rules(query)])

    def write_itemsets(self, path: str | os.PathLike[str]) -> None:
        write_table(
            Path(path),
            itemset_columns(NO_ITEMSETS),
            self.names,
            lambda convert: self.answer.map_itemsets(lambda batch: convert(itemset_columns(batch))),
        )

    def write_rules(self, path: str | os.PathLike[str], min_confidence: Any = None, **options: Any) -> None:
        query = self._rule_query(min_confidence, options)
        write_table(
            Path(path),
            self._no_rules(query),
            self.names,
            lambda convert: self.map_rules(query, convert, limits.MAX_RULES_IN_FILE),
        )

    def map_rules(
        self, query: RuleQuery, convert: Callable[[Columns], Piece], limit: int
    ) -> Generator[Piece, None, None]:
        pieces = self.answer.map_rules(
            query.confidence,
            query.max_consequent,
            lambda batch: (len(batch), convert(rule_columns(batch, self.facts.baskets, query.measures))),
        )
        total = 0
        with closing(pieces):
            for rules, piece in pieces:
                total += rules
                if total > limit:
                    raise LimitError(
                        f"there are more than {limit:,} rules. "
                        "Raise the support or the confidence, or set --max-consequent or --max-len."
                    )
                yield piece

    def _rule_query(self, min_confidence: Any, options: Mapping[str, Any]) -> RuleQuery:
        given = {} if min_confidence is None else {"min_confidence": min_confidence}
        return replace(self.rule_query, **given, **options)

    def _no_rules(self, query: RuleQuery) -> Columns:
        return rule_columns(NO_RULES, self.facts.baskets, query.measures)

    def _itemset_columns(self) -> list[Columns]:
        return list(map(itemset_columns, self.answer.itemsets() or [NO_ITEMSETS]))

    @cached_property
    def _arrow(self) -> "ArrowBatches":
        from peerd.results.arrow import ArrowBatches

        return ArrowBatches(self.names)

    def _table(self, batches: list[Columns]) -> "pa.Table":
        import pyarrow as pa

        return pa.Table.from_batches(list(map(self._arrow, batches)))
