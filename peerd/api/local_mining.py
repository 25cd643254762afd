"""Mines baskets that this process holds: directly, on throw-away daemons, or in the simulator."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from math import comb
from typing import TYPE_CHECKING

from peerd import limits
from peerd.api.reporter import Reporter
from peerd.errors import LimitError
from peerd.mining.answer import Answer
from peerd.mining.baskets import Baskets, pooled_labels
from peerd.mining.query import Query
from peerd.mining.search import BasketMiner
from peerd.mining.window import latest_time
from peerd.protocols.core.messages import Progress
from peerd.protocols.core.outcome import Outcome, SiteFigures
from peerd.results.result import Result
from peerd.results.stats import RoundFacts

if TYPE_CHECKING:
    from peerd.mining.levelwise.counter import Counter

MAX_DAEMONS = 16

_UNCHECKED_ITEMSETS = 300_000
_PAIRS_AS_COSTLY_AS_AN_ITEMSET = 200


def pooled(sites: Mapping[str, Baskets]) -> Callable[[Query, Reporter], Result]:
    """Runs queries on the union of the sites' baskets, which needs no round."""
    together = cache(lambda: {"all": Baskets.concatenate(list(sites.values()))})
    plain = partial(replace, protocol=Query.protocol, least_group=0)
    return lambda query, reporter: mine_sites(together(), plain(query), reporter)


def _checking_answer_size(sites: Mapping[str, Baskets], query: Query, reporter: Reporter) -> Callable[[Progress], None]:
    """A round uses gigabytes before it hits a limit. Counting the pooled answer raises `LimitError` sooner."""
    found = 0

    def on_level(progress: Progress) -> None:
        nonlocal found
        if reporter.on_level:
            reporter.on_level(progress)
        pairs_to_come = comb(progress.frequent, 2) if progress.level == 1 else 0
        before, found = found, found + progress.frequent + pairs_to_come // _PAIRS_AS_COSTLY_AS_AN_ITEMSET
        if query.target == "all" and not query.least_group and before <= _UNCHECKED_ITEMSETS < found:
            len(pooled(sites)(replace(query, by_site=False), reporter))

    return on_level


def mine_sites(sites: Mapping[str, Baskets], query: Query, reporter: Reporter) -> Result:
    started = time.perf_counter()
    selected = {name: query.selection.apply(baskets) for name, baskets in sites.items()}
    total = sum(map(len, selected.values()))
    _check_total(total, query)
    labels = pooled_labels(list(selected.values()))

    # One site has nothing to exchange, so unless a protocol is named it searches its baskets directly.
    if len(sites) == 1 and query.protocol == Query.protocol and not query.by_site:
        [(name, baskets)] = selected.items()
        miner = BasketMiner(baskets.rows, baskets.names, query.threshold.overall(total))
        figures = SiteFigures(name, total, bytes_sent=0, messages_sent=0, counts_sent=0, latest=latest_time([baskets]))
        facts = RoundFacts(query, total, miner.min_count, time.perf_counter() - started, [figures])
        return Result(Answer(miner, query.target, query.max_len), facts, labels)

    on_progress = _checking_answer_size(sites, query, reporter)
    if not 1 < len(sites) <= MAX_DAEMONS:
        if len(sites) > MAX_DAEMONS:
            reporter.notice(f"{len(sites):,} sites are too many for a daemon each: they run in this process.")
        from peerd.mining.levelwise.counter import Counter

        return mine_counters({name: Counter(baskets) for name, baskets in selected.items()}, query, labels, on_progress)
    from peerd.mesh.local import mine_on_daemons

    return _result(mine_on_daemons(selected, query, on_progress), started, labels)


def mine_counters(
    counters: Mapping[str, "Counter"],
    query: Query,
    labels: Mapping[str, str],
    on_progress: Callable[[Progress], None] | None,
) -> Result:
    """Runs the round in this process."""
    from peerd.mesh.simulator import simulate

    started = time.perf_counter()
    _check_total(sum(counter.size for counter in counters.values()), query)
    return _result(simulate(counters, query, on_progress=on_progress).outcome, started, labels)


def _check_total(total: int, query: Query) -> None:
    query.selection.check_not_empty(total)
    if total > limits.MAX_BASKETS:
        raise LimitError(f"peerd can mine at most {limits.MAX_BASKETS:,} baskets")


def _result(outcome: Outcome, started: float, labels: Mapping[str, str]) -> Result:
    return Result.of_round(replace(outcome, round_id=None, dataset=None), time.perf_counter() - started, labels)
