import random
from math import log

import brute
import numpy as np
import pytest
from meshes import as_sites, pooled, random_sites

from peerd.mining import skew
from peerd.mining.levelwise.counter import Counter
from peerd.mining.skew import Spread, spread, spread_of_counts
from peerd.mining.thresholds import Threshold


def counters(sites):
    return [Counter(baskets) for baskets in as_sites(sites).values()]


def evenness(amounts):
    shares = [amount / sum(amounts) for amount in amounts if amount]
    return -sum(share * log(share) for share in shares) / log(len(amounts))


def test_the_extremes():
    assert spread(counters({"p": ["ab"], "q": ["ab"]})) == Spread(0, 1)
    assert spread(counters({"p": ["ab"], "q": ["cd"]})) == Spread(1, 1)
    assert spread(counters({"p": ["ab"], "q": []})) == Spread(1, 0)


def test_undefined_with_one_site_or_no_frequent_itemset_or_too_many(monkeypatch):
    two = counters({"p": ["abc"], "q": ["abc"]})
    assert spread(two[:1]) == spread(two, Threshold(3)) == spread(counters({"p": [], "q": []})) == Spread(None, None)
    monkeypatch.setattr(skew, "MAX_ITEMSETS", 7)
    assert spread(two, Threshold(1)) == Spread(0, 1)
    monkeypatch.setattr(skew, "MAX_ITEMSETS", 6)
    assert spread(two, Threshold(1)) == Spread(None, None)


def test_the_wbdm_papers_tables_come_out_as_it_calls_them():
    skewed = spread_of_counts([np.array([[13, 33, 12, 34, 2, 1], [1, 3, 1, 2, 1, 4], [2, 1, 2, 1, 12, 33]])])
    even = spread_of_counts([np.array([[6, 12, 4, 13, 5, 12], [6, 12, 5, 12, 4, 13], [4, 13, 6, 12, 6, 13]])])
    assert even.skew < 0.01 < 0.5 < skewed.skew
    assert skewed.balance < 0.85 < 0.99 < even.balance


def test_agrees_with_the_definition():
    checked = 0
    for seed in range(60):
        rng = random.Random(seed)
        sites, min_count, max_len = random_sites(rng), rng.randint(1, 6), rng.choice([None, 1, 2])
        frequent = brute.itemsets(pooled(sites), min_count, max_len=max_len)
        if len(sites) == 1 or not frequent:
            continue
        own = [brute.all_counts(baskets) for baskets in sites.values()]
        skews = [count * (1 - evenness([site[items] for site in own])) for items, count in frequent.items()]
        found = spread(counters(sites), Threshold(min_count), max_len)
        assert found.skew == pytest.approx(sum(skews) / sum(frequent.values()), abs=1e-8)
        assert found.balance == pytest.approx(
            evenness([sum(map(site.__getitem__, frequent)) for site in own]), abs=1e-8
        )
        checked += 1
    assert checked > 30
