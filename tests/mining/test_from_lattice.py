"""From a round's levels to all, closed and maximal itemsets."""

import random
from dataclasses import replace

import brute
import numpy as np
import pytest
from answers import itemsets_of, rules_of

import peerd
from peerd.mining.levelwise.lattice import Lattice, Level
from peerd.mining.query import TARGETS, Query
from peerd.mining.thresholds import Threshold
from peerd.protocols.core.outcome import Outcome
from peerd.results.result import Result


def lattice_of(baskets, min_count, last_level, generators_only):
    counts = {frozenset(): len(baskets), **brute.itemsets(baskets, min_count, "all", last_level)}
    names = sorted({name for items in counts for name in items}, key=lambda name: (counts[frozenset([name])], name))
    generators = {items for items in counts if all(counts[items - {item}] > counts[items] for item in items)}
    listed = {
        tuple(sorted(map(names.index, items))): count
        for items, count in counts.items()
        if not generators_only or all(items - {item} in generators for item in items)
    }
    levels, before = [], [()]
    while rows := sorted(ranks for ranks in listed if len(ranks) == len(levels) + 1):
        columns = [(before.index(ranks[:-1]), ranks[-1], listed[ranks]) for ranks in rows]
        levels.append(Level(*(np.array(column, np.uint32) for column in zip(*columns, strict=True))))
        before = rows
    return Lattice(names, len(baskets), min_count, levels)


def result_of(baskets, query, generators_only=True):
    lattice = lattice_of(baskets, query.threshold.minimum, query.last_level, generators_only)
    return Result.of_round(Outcome(query, lattice, []), 0)


@pytest.mark.parametrize("generators_only", [True, False])
@pytest.mark.parametrize("target", TARGETS)
def test_agrees_with_the_brute_force(target, generators_only):
    for seed in range(150):
        rng = random.Random(seed)
        baskets = brute.random_baskets(rng, rng.choice([1, 3, 6, 12, 30]), "abcdefgh")
        min_count, max_len = rng.randint(1, len(baskets) // 3 + 2), rng.choice([None, None, 1, 2, 3])
        result = result_of(baskets, Query(Threshold(min_count), target, max_len), generators_only)
        wanted = brute.itemsets(baskets, min_count, target, max_len)
        assert itemsets_of(result) == wanted, seed
        if seed % 5 == 0:
            assert rules_of(result.rules("2/3")) == brute.rules(baskets, wanted, "2/3"), seed


@pytest.mark.parametrize("target", ["all", "closed"])
def test_rows_come_in_the_same_order_as_on_one_site(target):
    baskets = brute.random_baskets(random.Random(3), 40)
    alone = peerd.mine(baskets, min_count=2, target=target)
    assert result_of(baskets, Query(Threshold(2), target)).itemsets.to_pylist() == alone.itemsets.to_pylist()


def test_a_closure_is_more_than_the_union_of_the_subsets_closures():
    baskets = [["a", "b", "d"], ["d"], ["d"], ["b", "e"]]
    closed = itemsets_of(result_of(baskets, Query(Threshold(1), "closed")))
    assert closed == {frozenset("abd"): 1, frozenset("be"): 1, frozenset("b"): 2, frozenset("d"): 3}


@pytest.mark.parametrize("column", ["parents", "items"])
def test_damaged_levels_are_refused(column):
    lattice = lattice_of([["a", "b"], ["a", "c"], ["b", "c"]], 1, None, True)
    damaged = replace(lattice.levels[1], **{column: np.array([0, 7, 1], np.uint32)})
    with pytest.raises(peerd.PeerdError, match="damaged"):
        Result.of_round(Outcome(Query(Threshold(1)), replace(lattice, levels=[lattice.levels[0], damaged]), []), 0)
