"""Candidate generation and local counting, against sets and loops."""

import random
import threading
from itertools import combinations

import numpy as np
import pytest
from brute import all_counts, as_baskets, random_baskets

from peerd import limits
from peerd.errors import BadMessageError, CancelledError, LimitError
from peerd.kernels.parallel import stopped_by, using_threads
from peerd.mining.baskets import Baskets
from peerd.mining.levelwise import candidates as candidates_module
from peerd.mining.levelwise import local_counts
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.counter import Counter
from peerd.mining.levelwise.lattice import ranked
from peerd.mining.rows import Rows, offsets_of


def start(baskets, min_count, **options):
    counter = Counter(baskets)
    order = ranked(baskets.names, counter.item_counts, min_count)
    names = [baskets.names[position] for position in order]
    return names, counter.ranked(names), Candidates.pairs(counter.item_counts[order], len(baskets), **options)


def wide_baskets(rng):
    """More than 64 frequent items, so that joins go by lists as well as by masks."""
    patterns = [rng.sample(range(110), rng.randint(2, 6)) for _ in range(60)]
    return [[str(item) for item in {*rng.choice(patterns), *rng.sample(range(110), 2)}] for _ in range(700)]


def check_every_level(lists, min_count, generators_only):
    names, view, candidates = start(as_baskets(lists), min_count, generators_only=generators_only)
    rank = {name: position for position, name in enumerate(names)}
    truth = {
        tuple(sorted(map(rank.get, items))): count for items, count in all_counts(lists).items() if items <= {*rank}
    }
    truth[()] = len(lists)
    rows = [(item,) for item in range(len(names))]
    while True:
        joinable = {
            row
            for row in rows
            if not generators_only or all(truth[row] < truth[less] for less in combinations(row, len(row) - 1))
        }
        longer = ((*row, item) for row in sorted(joinable) for item in range(row[-1] + 1, len(names)))
        expected = [row for row in longer if joinable.issuperset(combinations(row, len(row) - 1))]
        assert len(candidates) == len(expected)
        if not expected:
            return
        everything = np.concatenate(list(candidates.spans()))
        itemsets = candidates.itemsets(everything)
        assert list(map(tuple, itemsets.tolist())) == expected
        assert candidates.positions(itemsets).tolist() == everything.tolist()
        assert [[rows[row] for row in subsets] for subsets in candidates.subsets(everything[::-1]).tolist()] == [
            list(combinations(row, len(row) - 1))[::-1] for row in reversed(expected)
        ]
        assert candidates.all_subsets().tolist() == candidates.subsets(everything).tolist()
        random_itemsets = np.random.default_rng(0).integers(0, len(names) + 2, (300, candidates.length), np.uint32)
        random_itemsets[::2].sort(axis=1)
        place = {row: position for position, row in enumerate(expected)}
        assert candidates.find(random_itemsets).tolist() == [
            place.get(tuple(row), -1) for row in random_itemsets.tolist()
        ]

        local, counts = view.count(candidates), [truth.get(row, 0) for row in expected]
        assert local.all().tolist() == counts
        assert local.at(everything[::-3]).tolist() == counts[::-3]
        positions, found = local.at_least(min_count)
        assert list(zip(positions, found, strict=True)) == [(p, c) for p, c in enumerate(counts) if c >= min_count]
        rows = [expected[position] for position in positions]
        candidates = candidates.following(positions, found)
        if rows:
            assert (
                view.count(Candidates.listing(candidates.levels, candidates.baskets)).all().tolist() == found.tolist()
            )


@pytest.mark.parametrize("generators_only", [False, True])
@pytest.mark.parametrize("caches", [True, False])
def test_levels_agree_with_brute_force(tier, generators_only, caches, monkeypatch):
    if not caches:
        monkeypatch.setattr(local_counts, "_MOST_KEPT_COUNTS", 0)
        monkeypatch.setattr(local_counts, "_BITMAP_BYTES", 0)
        monkeypatch.setattr(local_counts, "_BITMAP_BYTES_PER_BASKET_BYTE", 0)
        for per_task in ("_STEPS_PER_TASK", "_PAIRS_PER_TASK", "_COUNTS_PER_TASK"):
            monkeypatch.setattr(local_counts, per_task, 5)
        monkeypatch.setattr(candidates_module, "_ROWS_PER_THREAD", 5)
    rng = random.Random(1)
    with using_threads(3):
        for _ in range(12):
            check_every_level(random_baskets(rng, rng.choice([1, 9, 70, 600])), rng.randint(1, 4), generators_only)
        check_every_level(wide_baskets(rng), 3, generators_only)


def test_names_that_a_site_lacks_count_zero():
    counter = Counter(as_baskets([["a", "b"], ["b"]]))
    assert counter.counts_of(["b", "z", "a"]).tolist() == [2, 0, 1]
    pairs = Candidates.pairs(np.array([1, 1, 2]), 5)
    assert counter.ranked(["z", "a", "b"]).count(pairs).all().tolist() == [0, 0, 1]
    assert Counter(as_baskets([])).ranked(["z", "a", "b"]).count(pairs).all().tolist() == [0, 0, 0]


@pytest.mark.parametrize("last_level", [1, 2, 3])
def test_nothing_is_a_candidate_past_the_last_level(last_level):
    _, view, candidates = start(as_baskets([list("abcde")]), 1, last_level=last_level)
    while len(candidates):
        candidates = candidates.following(*view.count(candidates).at_least(1))
    assert [len(level) for level in candidates.levels] == [5, 10, 10][:last_level]


def test_an_itemset_that_is_no_candidate_is_a_bad_message():
    with pytest.raises(BadMessageError, match="no candidate"):
        Candidates.pairs(np.array([1, 1, 2]), 5).positions(np.array([[0, 2**32 - 1]], np.uint32))


def test_fifty_thousand_items_and_a_basket_of_ten_thousand():
    twins = np.tile(np.arange(50_000, dtype=np.uint32), 2)
    lengths = np.array([2] * 50_000 + [10_000])
    rows = Rows(offsets_of(lengths), np.concatenate([twins, np.arange(10_000, dtype=np.uint32)]))
    names, view, pairs = start(Baskets(rows, [f"{item:05}" for item in range(50_000)]), 2)
    local = view.count(pairs)
    positions, counts = local.at_least(2)
    assert len(pairs) == 50_000 * 49_999 // 2
    assert {int(names[low]) ^ int(names[high]) for low, high in pairs.itemsets(positions).tolist()} == {1}
    assert np.bincount(counts).tolist() == [0, 0, 20_000, 5_000]
    assert local.at(np.array([len(pairs) - 2, 1])).tolist() == [1, 0]
    with pytest.raises(LimitError, match="Raise the support"):
        local.all()


def test_a_level_past_the_limit_is_refused(monkeypatch):
    _, view, pairs = start(as_baskets([[str(item) for item in range(100)]]), 1)
    monkeypatch.setattr(limits, "MAX_CANDIDATES_PER_LEVEL", 161_700)
    assert len(pairs.following(*view.count(pairs).at_least(1))) == 161_700
    monkeypatch.setattr(limits, "MAX_CANDIDATES_PER_LEVEL", 161_699)
    with pytest.raises(LimitError, match="161,699 candidates of 3 items"):
        pairs.following(*view.count(pairs).at_least(1))


def test_counting_can_be_stopped():
    _, view, pairs = start(as_baskets([[str(item) for item in range(10_000)]]), 1)
    local, stop = view.count(pairs), threading.Event()
    stop.set()
    with stopped_by(stop), using_threads(1), pytest.raises(CancelledError):
        local.at(pairs.offsets[:-2])
