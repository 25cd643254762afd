"""Runs several protocols on the same sites in the simulator, and checks that they agree."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from peerd.errors import InputError, LimitError, PeerdError
from peerd.mesh.network import Network
from peerd.mesh.simulator import PLAIN_NETWORK, simulate
from peerd.mining.baskets import Baskets
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.skew import Spread, spread
from peerd.mining.tree.expand import ItemsetBatch
from peerd.protocols.core.closing import digest
from peerd.protocols.core.outcome import Outcome
from peerd.protocols.registry import PRIVATE_PROTOCOL, PROTOCOLS, protocol_named
from peerd.results.result import Result
from peerd.results.stats import round_stats


@dataclass(frozen=True)
class Comparison:
    stats: list[dict[str, Any]]
    """For each protocol that finished: a round's `--stats`, with round_trips, modelled_seconds, skew and balance."""
    refusals: dict[str, PeerdError]
    """Why the others did not finish: a limit, or sites that the protocol cannot run on."""
    spread: Spread


@dataclass(frozen=True)
class _Fingerprint:
    """A checksum of the itemsets and counts that users get. Different lattices can give the same ones."""

    names: tuple[str, ...]
    itemsets: int
    checksum: int

    @staticmethod
    def of(outcome: Outcome) -> "_Fingerprint":
        answer = Result.of_round(outcome, 0).answer
        names = answer.miner.sorted_names
        salts = np.random.default_rng(0).integers(2**64, size=len(names), dtype=np.uint64)

        def checksum(batch: ItemsetBatch) -> int:
            rows = np.add.reduceat(salts[batch.items.ids], batch.items.offsets[:-1])
            return int(np.sum((rows ^ rows >> 29) * (2 * batch.counts.astype(np.uint64) + 1)))

        total = sum(answer.map_itemsets(checksum)) % 2**64
        return _Fingerprint(tuple(names), answer.count(), total)


def compare(
    sites: Mapping[str, Baskets],
    query: Query,
    protocols: Sequence[str] = PROTOCOLS,
    network: Network = PLAIN_NETWORK,
    seed: int = 0,
    on_start: Callable[[str], None] | None = None,
) -> Comparison:
    """Raises if two answers differ, or if no protocol finishes. The query's own protocol plays no part.

    Its floor is for the protocols that have one, whose answers are then not compared.
    """
    protocols = [protocol_named(name).name for name in dict.fromkeys(protocols)]
    if not protocols:
        raise InputError(f"name at least one protocol of {', '.join(PROTOCOLS)}")
    floors = {name: query.least_group * protocol_named(name).hides_sites for name in protocols}
    if query.least_group and not any(floors.values()):
        raise InputError(f"--least-group is the floor of a private round: add {PRIVATE_PROTOCOL} to --protocols")
    counters = {name: Counter(baskets, query.selection) for name, baskets in sites.items()}
    stats: list[dict[str, Any]] = []
    refusals: dict[str, PeerdError] = {}
    answers: dict[bytes, _Fingerprint] = {}
    exact: dict[_Fingerprint, str] = {}
    for protocol in protocols:
        if on_start:
            on_start(protocol)
        started = time.perf_counter()
        try:
            run = simulate(
                counters, replace(query, protocol=protocol, least_group=floors[protocol]), network, seed=seed
            )
        except (InputError, LimitError) as error:
            refusals[protocol] = error.with_traceback(None)
            continue
        seconds, lattice = time.perf_counter() - started, digest(run.outcome.lattice)
        if lattice not in answers:
            answers[lattice] = _Fingerprint.of(run.outcome)
        if not floors[protocol]:
            exact.setdefault(answers[lattice], protocol)
        if len(exact) > 1:
            raise PeerdError(f"{' and '.join(exact.values())} give different answers, which is a fault in peerd")
        modelled = {"round_trips": run.round_trips, "modelled_seconds": round(run.seconds, 6)}
        stats.append(round_stats(run.outcome, seconds, answers[lattice].itemsets) | modelled)
    if not stats:
        raise refusals[protocols[0]]
    evenness = spread(list(counters.values()), query.threshold, query.max_len)
    for figures in stats:
        figures |= vars(Spread() if protocol_named(figures["protocol"]).hides_sites else evenness)
    return Comparison(stats, refusals, evenness)


def per_site(stats: Mapping[str, Any], figure: str) -> float:
    """The mean over the sites of one of their figures, such as bytes_sent."""
    return float(np.mean([site[figure] for site in stats["sites"]]))
