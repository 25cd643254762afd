"""The one-site search against the brute force, on every CPU tier and in both layouts."""

import random
from collections import Counter
from fractions import Fraction
from itertools import combinations

import brute
import numpy as np
import pytest
from answers import itemsets_of, rules_of

import peerd
from peerd.mining.closed import closed_itemsets
from peerd.mining.query import TARGETS
from peerd.mining.rows import Rows


def layout_of(result):
    return type(result.answer.miner._layout).__name__


def sparse_baskets(rng, count):
    """A few popular items and many rare ones, which makes the search use occurrence lists, then tid bitmaps."""
    names = [f"item{number}" for number in range(rng.choice([300, 1500]))]
    weights = [1 / (rank + 1) for rank in range(len(names))]
    bundles = [rng.sample(names, 4) for _ in range(20)]
    return [
        list(dict.fromkeys(rng.choices(names, weights, k=rng.randint(0, 4)) + rng.choice([*bundles, *[[]] * 40])))
        for _ in range(count)
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_small_dense_baskets(tier, target):
    for seed in range(60):
        rng = random.Random(seed)
        baskets = brute.random_baskets(rng, rng.choice([1, 2, 7, 30, 70]))
        min_count, max_len = rng.randint(1, len(baskets) // 2 + 1), rng.choice([None, None, 1, 2, 3])
        result = peerd.mine(baskets, min_count=min_count, target=target, max_len=max_len)
        assert itemsets_of(result) == brute.itemsets(baskets, min_count, target, max_len), seed


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(3))
def test_sparse_baskets(tier, target, seed):
    rng = random.Random(seed)
    baskets = sparse_baskets(rng, 5000)
    min_count, max_len = [(1, None), (2, 3), (4, None)][seed]
    result = peerd.mine(baskets, min_count=min_count, target=target, max_len=max_len)
    assert layout_of(result) == "_OccurrenceLists"
    assert itemsets_of(result) == brute.itemsets(baskets, min_count, target, max_len)


@pytest.mark.parametrize("target", TARGETS)
def test_long_tid_bitmaps_are_repacked(tier, target):
    rng = random.Random(5)
    baskets = [[f"i{item}" for item in range(45) if rng.random() < 0.12] for _ in range(4000)]
    baskets = [basket[:9] for basket in baskets]
    result = peerd.mine(baskets, min_count=3, target=target)
    assert layout_of(result) == "_TidBitmaps"
    assert itemsets_of(result) == brute.itemsets(baskets, 3, target)


@pytest.mark.parametrize("target", TARGETS)
def test_rules(tier, target):
    for seed in range(25):
        rng = random.Random(seed)
        baskets = brute.random_baskets(rng, rng.choice([3, 12, 40]), "abcdefg")
        min_count, max_len = rng.randint(1, 4), rng.choice([None, None, 3])
        confidence, max_consequent = Fraction(rng.randint(0, 6), 6), rng.choice([None, None, 1, 2])
        result = peerd.mine(baskets, min_count=min_count, target=target, max_len=max_len)
        reported = brute.itemsets(baskets, min_count, target, max_len)
        found = rules_of(result.rules(confidence, max_consequent=max_consequent))
        assert found == brute.rules(baskets, reported, confidence, max_consequent), seed


@pytest.mark.parametrize(("confidence", "rules"), [("0." + "3" * 40, 2), ("0." + "3" * 40 + "4", 1), ("1/3", 2)])
def test_confidence_is_exact_beyond_64_bits(confidence, rules):
    assert len(peerd.mine([["a", "b"], ["a"], ["a"]], min_count=1).rules(confidence)) == rules


def test_many_perfect_extensions_with_a_length_limit(tier):
    names = [f"item{number:02}" for number in range(70)]
    found = itemsets_of(peerd.mine([names, names[:40]], min_count=1, max_len=3))
    wanted = Counter(frozenset(c) for basket in (names, names[:40]) for k in (1, 2, 3) for c in combinations(basket, k))
    assert found == wanted


@pytest.mark.parametrize("target", ["closed", "maximal"])
def test_a_basket_of_ten_thousand_items(tier, target):
    names = [str(number) for number in range(10_000)]
    found = itemsets_of(peerd.mine([names, names, ["0", "other"]], min_count=2, target=target))
    assert found == {frozenset(names): 2, **({frozenset("0"): 3} if target == "closed" else {})}


def test_rows_and_their_order_do_not_depend_on_threads_or_the_order_of_baskets(monkeypatch):
    # Otherwise a job this small may end before any thread starts.
    monkeypatch.setattr("peerd.mining.tree.blocks._SERIAL_SECONDS", 0)
    baskets = sparse_baskets(random.Random(1), 3000)
    table = peerd.mine(baskets, min_count=2, threads=1).itemsets.to_pylist()
    assert peerd.mine(baskets[::-1], min_count=2, threads=5).itemsets.to_pylist() == table
    assert all(row["items"] == sorted(row["items"]) for row in table)


def test_closed_itemsets_keep_the_callers_numbers():
    rows, counts = closed_itemsets(Rows.of([[0, 200], [0, 200, 300], [300], [5]]), 301, 2, limit=10)
    assert dict(zip(map(tuple, rows.tolist()), counts.tolist(), strict=True)) == {(0, 200): 2, (300,): 2}
    assert counts.dtype == np.uint32
    with pytest.raises(peerd.LimitError):
        closed_itemsets(Rows.of([[0, 200], [0, 200, 300], [300]]), 301, 2, limit=1)
