"""Mines baskets that are all at hand: on one site in this process, or on throw-away sites."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from math import comb
from numbers import Integral

from peerd import limits
from peerd.errors import InputError, LimitError
from peerd.mining.answer import Answer
from peerd.mining.baskets import Baskets, pooled_labels
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.search import BasketMiner
from peerd.mining.thresholds import read_positive
from peerd.protocols.core.messages import Progress
from peerd.protocols.core.outcome import SiteFigures
from peerd.protocols.registry import protocol_named
from peerd.results.result import Result
from peerd.results.stats import RoundFacts

MOST_DAEMONS = 16

_UNCHECKED_ITEMSETS = 300_000
_PAIRS_AS_COSTLY_AS_AN_ITEMSET = 200


@dataclass(frozen=True)
class Partitioning:
    """How to deal the baskets anew. Without `sites` they stay as they were read."""

    sites: int | None = None
    split: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.seed, int | Integral) or self.seed < 0:
            raise InputError(f"--seed must be a whole number, 0 or more, not {self.seed!r}")
        if self.sites is not None:
            read_positive(self.sites, "--sites")
        elif self.split is not None:
            raise InputError("--split says how to deal the baskets: pass --sites N too")

    def check(self, query: Query, site_column: str | None) -> None:
        if self.sites is not None and site_column is not None:
            raise InputError("--sites and --site-column both decide the sites: pass one of them")
        if protocol_named(query.protocol).needs_stratified_split and self.split == "contiguous":
            raise InputError(f"{query.protocol} begins with the stratified split: drop --split contiguous, or use fdm")

    def apply(self, sites: Mapping[str, Baskets]) -> Mapping[str, Baskets]:
        if self.sites is None:
            return sites
        from peerd.mesh.partition import deal

        return deal(Baskets.concatenate(list(sites.values())), self.sites, self.split or "stratified", self.seed)


def pooled(sites: Mapping[str, Baskets]) -> Callable[[Query], Result]:
    """Answers without a round, since the baskets are all in this process anyway."""
    together = cache(lambda: {"all": Baskets.concatenate(list(sites.values()))})
    return lambda query: mine_sites(together(), replace(query, protocol=Query.protocol))


def _stopping_early(
    sites: Mapping[str, Baskets], query: Query, on_progress: Callable[[Progress], None] | None
) -> Callable[[Progress], None]:
    """A round takes gigabytes to reach its own limits. Once it grows large, a count of the answer tells sooner."""
    found = 0

    def watch(progress: Progress) -> None:
        nonlocal found
        if on_progress:
            on_progress(progress)
        pairs_to_come = comb(progress.frequent, 2) if progress.level == 1 else 0
        before, found = found, found + progress.frequent + pairs_to_come // _PAIRS_AS_COSTLY_AS_AN_ITEMSET
        if query.target == "all" and before <= _UNCHECKED_ITEMSETS < found:
            len(pooled(sites)(replace(query, by_site=False)))

    return watch


def mine_sites(
    sites: Mapping[str, Baskets], query: Query, on_progress: Callable[[Progress], None] | None = None
) -> Result:
    started = time.perf_counter()
    counters = {name: Counter(baskets, query.window) for name, baskets in sites.items()}
    sites = {name: counter.baskets for name, counter in counters.items()}
    total = sum(map(len, sites.values()))
    if not total:
        raise InputError(f"there are no baskets to mine{' between --since and --until' if query.window else ''}")
    if total > limits.MAX_BASKETS:
        raise LimitError(f"peerd can mine at most {limits.MAX_BASKETS:,} baskets")
    labels = pooled_labels(list(sites.values()))

    # One site has nothing to exchange, so unless a protocol is named it searches its baskets directly.
    if len(sites) == 1 and query.protocol == Query.protocol and not query.by_site:
        [(name, baskets)] = sites.items()
        miner = BasketMiner(baskets.rows, baskets.names, query.threshold.overall(total))
        figures = SiteFigures(name, total, bytes_sent=0, messages_sent=0, counts_sent=0)
        facts = RoundFacts(query, total, miner.min_count, time.perf_counter() - started, [figures])
        return Result(Answer(miner, query.target, query.max_len), facts, labels)

    on_progress = _stopping_early(sites, query, on_progress)
    if 1 < len(sites) <= MOST_DAEMONS:
        from peerd.mesh.local import mine_on_daemons

        outcome = mine_on_daemons(sites, query, on_progress)
    else:
        from peerd.mesh.simulator import simulate

        outcome = simulate(counters, query, on_progress=on_progress).outcome
    return Result.of_round(replace(outcome, round_id=None, dataset=None), time.perf_counter() - started, labels)
