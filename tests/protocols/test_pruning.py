"""The WBDM paper's Tables 1 and 2, and what each of the older protocols saves."""

import random
from fractions import Fraction
from itertools import combinations, count
from math import ceil

import brute
import numpy as np
import pytest
from meshes import answer_of, as_sites, from_counts, pooled, right_answer

from peerd.mesh.simulator import simulate
from peerd.mining.levelwise import candidates
from peerd.mining.levelwise.counter import RankedBaskets
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols import ddm, fdm
from peerd.protocols.core.roster import Roster

TABLE_1 = [[13, 33, 12, 34, 2, 1], [1, 3, 1, 2, 1, 4], [2, 1, 2, 1, 12, 33]]
TABLE_2 = [[6, 12, 4, 13, 5, 12], [6, 12, 5, 12, 4, 13], [4, 13, 6, 12, 6, 13]]
ALL_PAIRS = {"".join(pair) for pair in combinations("ABCDEF", 2)}


def sites_of(table):
    """Three sites of 50 baskets: at 10% the thresholds are the paper's 5 and 15."""
    return as_sites(
        {f"P{site}": from_counts(50, dict(zip("ABCDEF", row, strict=False))) for site, row in enumerate(table)}
    )


@pytest.fixture
def counted(monkeypatch):
    """A function that gives the itemsets of each request to a site's counter since it was last called."""
    requests, count_candidates = [], RankedBaskets.count

    def watched_count(baskets, level):
        requests.append(level.itemsets(np.arange(len(level))).tolist())
        return count_candidates(baskets, level)

    def take(names):
        taken = [{frozenset(names[rank] for rank in row) for row in rows} for rows in requests]
        requests.clear()
        return taken

    monkeypatch.setattr(RankedBaskets, "count", watched_count)
    return take


@pytest.mark.parametrize(
    ("table", "protocol", "pairs"),
    [
        (TABLE_1, "wbdm", {"AB", "AC", "AD", "BC", "BD", "CD", "EF"}),
        (TABLE_1, "fdm", {"AB", "AC", "AD", "BC", "BD", "CD", "EF"}),
        (TABLE_1, "fpm", {"AB", "AC", "AD", "BD"}),
        (TABLE_1, "cd", ALL_PAIRS),
        (TABLE_2, "wbdm", ALL_PAIRS),
        (TABLE_2, "fpm", ALL_PAIRS - {"AC", "AE", "CE"}),
        (TABLE_2, "cd", ALL_PAIRS),
    ],
)
def test_each_site_counts_only_the_pairs_that_the_papers_tables_leave(table, protocol, pairs, counted):
    levels, query = [], Query(Threshold(Fraction(1, 10)), max_len=2, protocol=protocol)
    names = simulate(sites_of(table), query, on_progress=levels.append).outcome.lattice.names
    assert (levels[0].frequent, levels[1].candidates) == (6, len(pairs))
    assert counted(names) == [set(map(frozenset, pairs))] * 3


def candidates_by_level(sites, min_support, protocol):
    """By brute force, each level's candidates before and after the protocol's pruning."""
    own = [(brute.all_counts(baskets), max(1, ceil(min_support * len(baskets)))) for baskets in sites.values()]
    min_count = ceil(min_support * len(pooled(sites)))
    frequent = brute.itemsets(pooled(sites), min_count).keys()
    for length in count(2):
        joined = {one | other for one in frequent for other in frequent if len(one) == len(other) == length - 1}
        before = {items for items in joined if len(items) == length and all(items - {x} in frequent for x in items)}
        after = set()
        for items in before:
            bounds = [min(counts[items - {item}] for item in items) for counts, _ in own]
            large_somewhere = any(bound >= local for bound, (_, local) in zip(bounds, own, strict=True))
            if large_somewhere and (protocol == "fdm" or sum(bounds) >= min_count):
                after.add(items)
        if not after:
            return
        yield before, after


def skewed_sites(rng):
    tastes = [{item: rng.choice([0.15, 0.5, 0.8]) for item in "abcdefgh"} for _ in range(3)]
    return {
        f"s{site}": [[item for item in taste if rng.random() < taste[item]] for _ in range(40)]
        for site, taste in enumerate(tastes)
    }


@pytest.mark.parametrize("protocol", ["fdm", "fpm"])
def test_each_site_counts_only_the_survivors_at_every_level(protocol, counted, monkeypatch):
    monkeypatch.setattr(candidates, "_BLOCK", 7)
    pruned_lengths = set()
    for seed in range(25):
        sites, query = skewed_sites(random.Random(seed)), Query(Threshold(Fraction(1, 6)), protocol=protocol)
        outcome = simulate(as_sites(sites), query).outcome
        levels = list(candidates_by_level(sites, Fraction(1, 6), protocol))
        assert counted(outcome.lattice.names) == [after for _, after in levels for _ in sites], f"seed {seed}"
        assert answer_of(outcome) == right_answer(sites, query)
        pruned_lengths.update(length for length, (before, after) in enumerate(levels, 2) if before != after)
    assert pruned_lengths >= {2, 3}


def test_fdm_sends_and_told_the_same_when_the_surviving_pairs_are_too_many_to_list(counted, monkeypatch):
    def run():
        levels, query = [], Query(Threshold(Fraction(1, 10)), max_len=2, protocol="fdm")
        outcome = simulate(sites_of(TABLE_1), query, on_progress=levels.append).outcome
        return len(counted(outcome.lattice.names)[0]), outcome.sites, levels

    pairs, *listed = run()
    monkeypatch.setattr(fdm, "_MAX_LISTED_PAIRS", pairs - 1)
    assert run() == (15, *listed)


@pytest.mark.parametrize("protocol", ["darci", "fdm", "ddm"])
def test_a_name_that_is_frequent_nowhere_is_never_sent(protocol):
    sites = as_sites({"p": [["tea", "milk"]] * 9 + [["tea", "SECRET"]], "q": [["tea"]] * 5})
    payloads = []
    simulate(sites, Query(Threshold(6), protocol=protocol), tap=lambda _, send: payloads.append(send.message.payload))
    assert any(b"milk" in payload or b"tea" in payload for payload in payloads)
    assert not any(b"SECRET" in payload for payload in payloads)


def test_ddm_settles_an_infrequent_item_without_hearing_most_sites():
    sites = {f"s{site:02}": from_counts(100, {"a": 12 if site == 0 else 2, "b": 1 + site}) for site in range(20)}
    sites["void"] = []
    outcome = simulate(as_sites(sites), Query(Threshold(Fraction(1, 10)), max_len=1, protocol="ddm")).outcome
    assert outcome.lattice.names == ["b"]
    assert outcome.sites[-1].counts_sent == 0
    assert sum(site.counts_sent for site in outcome.sites) < 20 + 20


def test_ddm_one_count_at_a_time_gathers_the_frequent_and_little_else():
    sizes = [100, 0, 300, 50, 100, 200]
    rng = np.random.default_rng(0)
    counts = rng.binomial(np.array(sizes)[:, None], rng.uniform(0.05, 0.15, 3000)).astype(np.uint32)
    reported = ddm.one_at_a_time(Roster(Threshold(75), 750, sizes), counts)
    frequent = counts.sum(axis=0) >= 75
    assert ((counts * reported).sum(axis=0) >= 75).tolist() == frequent.tolist()
    assert reported[:, frequent].sum(axis=0).tolist() == [5] * frequent.sum()
    assert not reported[1].any()
    assert not reported[:, (np.maximum(sizes, 1) > 10 * counts.T).all(axis=1)].any()
    assert 0 < reported[:, ~frequent].mean() < 0.35


def test_ddm_hypotheses_are_exact_at_the_largest_sizes():
    rng = random.Random(0)
    for _ in range(2000):
        baskets = 2**32 - 1 - rng.randrange(3)
        reported_baskets, min_count = rng.randrange(1, baskets), rng.randint(1, baskets)
        size = rng.randint(1, baskets - reported_baskets)
        told = min(reported_baskets, min_count * reported_baskets // baskets + rng.randint(0, 1))
        own = min(size, min_count * size // baskets + rng.randint(0, 1))
        public, private = (
            Fraction(told, reported_baskets) * baskets,
            told + Fraction(own, size) * (baskets - reported_baskets),
        )
        known = np.array([told]), np.array([reported_baskets]), np.array([own], np.uint32), np.uint32(size)
        assert ddm.objects(Roster(Threshold(min_count), baskets), *known)[0] == (
            (public >= min_count) != (private >= min_count)
        )
