"""Compares two sets of rules: which appeared, which vanished, and which moved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from peerd.errors import InputError
from peerd.kernels import rule_filters
from peerd.kernels.arrays import F64, I64
from peerd.mining.rule_set import RuleSet
from peerd.mining.thresholds import Share, read_share
from peerd.results.base import ResultBase
from peerd.results.columns import Columns, shown_names
from peerd.results.item_names import ItemNames
from peerd.results.rules.filters import check_named_items
from peerd.results.rules.measures import measure
from peerd.results.rules.query import RuleQuery
from peerd.results.rules.search import RuleSearch
from peerd.results.warning import warn

COMPARED = ("support", "confidence", "lift")
CHANGES = ("appeared", "vanished", "moved")
DEFAULT_MIN_CHANGE = "20%"

_BATCH_RULES = 1 << 16
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class ComparedRules:
    """One of the two sets. `figures` has a row for each of COMPARED. Only the first row of counts is read."""

    rules: RuleSet
    names: Sequence[str]
    figures: F64

    def renamed(self, ids: dict[str, int]) -> RuleSet:
        codes = np.array([ids[name] for name in self.names], np.uint32)
        left, right = (side.recoded(codes) for side in (self.rules.antecedents, self.rules.consequents))
        return RuleSet(left, right, self.rules.counts)


class Diff:
    def __init__(
        self,
        before: ComparedRules,
        after: ComparedRules,
        min_change: Share | None = None,
        labels: dict[str, str] | None = None,
    ) -> None:
        min_share = read_min_change(min_change)
        own = sorted({*before.names, *after.names})
        self.names = shown_names(own, labels or {})
        ids = {name: item for item, name in enumerate(own)}
        old, new = before.renamed(ids), after.renamed(ids)
        self.sizes = len(old), len(new)

        # Both sets in one, and a last column of figures that stands for a rule's absence.
        self._rules = RuleSet.concatenate([old, new])
        self._figures = np.concatenate([before.figures, after.figures, np.full((len(COMPARED), 1), np.nan)], axis=1)
        earlier = rule_filters.match(new, old)
        appeared, stayed = len(old) + np.flatnonzero(earlier < 0), len(old) + np.flatnonzero(earlier >= 0)
        self._earlier = np.concatenate([np.arange(len(old)), earlier])
        gone = np.ones(len(old), bool)
        gone[self._earlier[stayed]] = False
        vanished = np.flatnonzero(gone)
        change = np.abs(self._figures[:, stayed] / self._figures[:, self._earlier[stayed]] - 1).max(axis=0)
        moved = (change > _ROUNDING) & (change >= min_share - _ROUNDING)

        lift = self._figures[COMPARED.index("lift")]
        self._changed = {
            "appeared": self._greatest_first(appeared, lift[appeared]),
            "vanished": self._greatest_first(vanished, lift[vanished]),
            "moved": self._greatest_first(stayed[moved], change[moved]),
        }
        self.counts = {kind: len(rows) for kind, rows in self._changed.items()}

    @staticmethod
    def of_results(before: ResultBase, after: ResultBase, query: RuleQuery, min_change: Share | None = None) -> "Diff":
        if query.top:
            raise InputError("a diff compares all the rules of two results, so it takes no top")
        labels = {own: shown for each in (before, after) for own, shown in zip(each.items.own, each.names, strict=True)}
        min_count = min(before.facts.min_count, after.facts.min_count)
        check_named_items(query, ItemNames(list(labels), list(labels.values())), min_count)
        asked = [(each.facts.query.threshold, each.answer.target, each.answer.max_len) for each in (before, after)]
        if asked[0] != asked[1]:
            warn("the two were mined with different supports, targets or lengths: rules come and go for that alone")
        if (before.facts.query.where, before.facts.query.roll_up) != (
            after.facts.query.where,
            after.facts.query.roll_up,
        ):
            warn("the two were mined with different filters or roll-ups: rules come and go for that alone")

        def side(result: ResultBase) -> ComparedRules:
            rules = RuleSearch(result.kept(), result.items, query).all()
            figures = np.array([measure(name, rules.counts, result.facts.baskets) for name in COMPARED])
            return ComparedRules(rules, result.items.own, figures)

        return Diff(side(before), side(after), min_change, labels)

    def columns(self, kind: str, start: int, stop: int) -> Columns:
        rows = self._changed[kind][start:stop]
        batch = self._rules.take(rows).batch()
        columns: Columns = {"antecedents": batch.antecedents, "consequents": batch.consequents}
        columns |= {each: np.full(len(rows), each == kind, np.int64) for each in CHANGES}
        later = np.full(len(rows), -1) if kind == "vanished" else rows
        for name, values in zip(COMPARED, self._figures, strict=True):
            columns |= {f"{name} before": values[self._earlier[rows]], f"{name} after": values[later]}
        return columns

    def batches(self) -> Iterator[Columns]:
        """At least one."""
        yield self.columns("moved", 0, 0)
        for kind, count in self.counts.items():
            for start in range(0, count, _BATCH_RULES):
                yield self.columns(kind, start, start + _BATCH_RULES)

    def _greatest_first(self, rows: I64, sizes: F64) -> I64:
        return rows[self._rules.take(rows).order(-sizes)]


def read_min_change(given: Share | None) -> float:
    return float(read_share(DEFAULT_MIN_CHANGE if given is None else given, "--min-change", zero_allowed=True))
