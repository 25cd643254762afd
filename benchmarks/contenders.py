"""The miners that the benchmark compares: how each is called, and how its answer is summed up for checking."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from cells import SMALL, Cell, read_lists

Totals = tuple[int, int]
"""The number of itemsets or rules, and the sum of their counts."""

_MAX_DENSE_CELLS = 200_000_000


class Inputs:
    """One data set in memory, in each form that a miner likes."""

    def __init__(self, cell: Cell) -> None:
        # Equal items are one object, and numbers are ints: that is the quickest for pyfim.
        items: dict[str, Any] = {}
        convert = int if cell.path.suffix == ".dat" else sys.intern
        self.lists = [
            [items[name] if name in items else items.setdefault(name, convert(name)) for name in basket]
            for basket in read_lists(cell.path)
        ]
        self.columns = {item: column for column, item in enumerate(items.values())}

    @cached_property
    def sparse(self) -> Any:
        import numpy as np
        from scipy.sparse import csr_matrix

        indices = np.fromiter((self.columns[item] for basket in self.lists for item in basket), np.int32)
        offsets = np.cumsum([0, *map(len, self.lists)], dtype=np.int32)
        return csr_matrix((np.ones(len(indices), bool), indices, offsets)).sorted_indices()

    @cached_property
    def dense(self) -> Any:
        return self.sparse.toarray().view("uint8")

    @cached_property
    def frame(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.dense.view(bool), columns=list(map(str, self.columns)))


@dataclass(frozen=True)
class Contender:
    miner: str
    algorithm: str
    form: str
    """Which of the `Inputs` it is given."""
    prepare: Callable[[Any], Callable[[], Any]]
    """Imports what it needs, and returns the call to time."""
    totals: Callable[[Any], Totals]


def peerd_table(mine: Callable[..., Any], cell: Cell, **options: Any) -> Any:
    """The cell's answer as an Arrow table, from `peerd.mine` or a connection's."""
    result = mine(min_count=cell.min_count, target="all" if cell.target == "rules" else cell.target, **options)
    if cell.target == "rules":
        return result.rules(0.5, max_consequent=1, measures=["support", "confidence", "lift"])
    return result.itemsets


def table_totals(table: Any) -> Totals:
    return len(table), int(table["count"].to_numpy().sum())


def peerd(cell: Cell, form: str, threads: int | None = None, tier: str = "") -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        os.environ["PEERD_CPU"] = tier
        import peerd

        # peerd imports its parts on first use.
        peerd_table(peerd.mine, replace(cell, min_count=3), data=data[:2], threads=threads)
        return lambda: peerd_table(peerd.mine, cell, data=data, threads=threads)

    return Contender("peerd", "", form, prepare, table_totals)


def _pyfim(cell: Cell, algorithm: str) -> Contender:
    def prepare(lists: Any) -> Callable[[], Any]:
        import fim

        # Without a basket that lacks them, pyfim leaves out the items that are in every basket.
        baskets, mine = [*lists, []], getattr(fim, algorithm)
        if cell.target == "rules":
            # Mode "o" is the usual support of a rule: that of both its sides together.
            return lambda: mine(baskets, "r", supp=-cell.min_count, conf=50, zmin=2, report="acl", mode="o")
        return lambda: mine(baskets, {"all": "s"}.get(cell.target, cell.target[0]), supp=-cell.min_count)

    count = 2 if cell.target == "rules" else 1
    return Contender("pyfim", algorithm, "lists", prepare, lambda rows: (len(rows), sum(row[count] for row in rows)))


def _frame_totals(baskets: int) -> Callable[[Any], Totals]:
    return lambda frame: (len(frame), int((frame["support"] * baskets).round().sum()))


def _rusket(cell: Cell, algorithm: str, form: str, baskets: int) -> Contender:
    def prepare(matrix: Any) -> Callable[[], Any]:
        import pandas  # noqa: F401
        import pyarrow  # noqa: F401
        from rusket import association_rules
        from rusket._internal._core import dispatch

        def call() -> Any:
            # The function behind all of rusket's miners: its public `mine` offers only some of them.
            itemsets = dispatch(matrix, (cell.min_count - 0.5) / baskets, False, True, None, algorithm)
            if cell.target != "rules":
                return itemsets
            measures = ["support", "confidence", "lift"]
            return association_rules(itemsets, baskets, min_threshold=0.5, return_metrics=measures)

        return call

    return Contender("rusket", algorithm, form, prepare, _frame_totals(baskets))


def _mlxtend(cell: Cell, algorithm: str, baskets: int) -> Contender:
    def prepare(frame: Any) -> Callable[[], Any]:
        from mlxtend import frequent_patterns

        def call() -> Any:
            itemsets = getattr(frequent_patterns, algorithm)(frame, (cell.min_count - 0.5) / baskets, use_colnames=True)
            if cell.target != "rules":
                return itemsets
            rules = frequent_patterns.association_rules(itemsets, baskets, min_threshold=0.5 - 1e-9)
            return rules[rules["consequents"].map(len) == 1]

        return call

    return Contender("mlxtend", algorithm, "frame", prepare, _frame_totals(baskets))


def rivals(cell: Cell, inputs: Inputs) -> Iterator[Contender]:
    """Every way in which a rival can answer the cell. The benchmark keeps each rival's fastest."""
    baskets = len(inputs.lists)
    algorithms = {"all": ["relim", "sam"], "rules": ["apriori"]}.get(cell.target, ["ista"])
    yield from (_pyfim(cell, algorithm) for algorithm in ("fpgrowth", "eclat", *algorithms))
    forms = ["sparse", "dense"] if baskets * len(inputs.columns) <= _MAX_DENSE_CELLS else ["sparse"]
    for algorithm in {"closed": ["lcm"], "maximal": []}.get(cell.target, ["fpgrowth", "eclat", "negfin"]):
        yield from (_rusket(cell, algorithm, form, baskets) for form in forms)
    if cell in SMALL:
        yield from (_mlxtend(cell, algorithm, baskets) for algorithm in ("fpgrowth", "apriori"))
