"""The WBDM paper's Tables 1 and 2, and what each of the older protocols saves."""

import random
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from meshes import as_sites, from_counts

from peerd.mesh.simulator import simulate
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols import ddm
from peerd.protocols.core.level import ItemsetStage
from peerd.protocols.core.roster import Roster

TABLE_1 = [[13, 33, 12, 34, 2, 1], [1, 3, 1, 2, 1, 4], [2, 1, 2, 1, 12, 33]]
TABLE_2 = [[6, 12, 4, 13, 5, 12], [6, 12, 5, 12, 4, 13], [4, 13, 6, 12, 6, 13]]
ALL_PAIRS = {"".join(pair) for pair in combinations("ABCDEF", 2)}


def sites_of(table):
    """Three sites of 50 baskets: at 10% the thresholds are the paper's 5 and 15."""
    return as_sites(
        {f"P{site}": from_counts(50, dict(zip("ABCDEF", row, strict=False))) for site, row in enumerate(table)}
    )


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
def test_the_papers_tables_leave_these_pairs(table, protocol, pairs, monkeypatch):
    left, levels = [], []

    def surviving(stage, test, prune=ItemsetStage.surviving):
        chosen = prune(stage, test)
        left.extend("".join(sorted(stage.names[rank] for rank in row)) for row in stage.candidates.itemsets(chosen))
        return chosen

    monkeypatch.setattr(ItemsetStage, "surviving", surviving)
    query = Query(Threshold(Fraction(1, 10)), max_len=2, protocol=protocol)
    simulate(sites_of(table), query, on_progress=levels.append)
    assert (levels[0].frequent, levels[1].candidates) == (6, len(pairs))
    assert protocol == "cd" or set(left) == pairs


@pytest.mark.parametrize("protocol", ["darci", "fdm", "ddm"])
def test_a_name_that_is_frequent_nowhere_never_travels(protocol):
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
    spoken = ddm.one_at_a_time(Roster(Threshold(75), 750, sizes), counts)
    frequent = counts.sum(axis=0) >= 75
    assert ((counts * spoken).sum(axis=0) >= 75).tolist() == frequent.tolist()
    assert spoken[:, frequent].sum(axis=0).tolist() == [5] * frequent.sum()
    assert not spoken[1].any()
    assert not spoken[:, (np.maximum(sizes, 1) > 10 * counts.T).all(axis=1)].any()
    assert 0 < spoken[:, ~frequent].mean() < 0.35


def test_ddm_hypotheses_are_exact_at_the_largest_sizes():
    rng = random.Random(0)
    for _ in range(2000):
        baskets = 2**32 - 1 - rng.randrange(3)
        heard, least = rng.randrange(1, baskets), rng.randint(1, baskets)
        size = rng.randint(1, baskets - heard)
        told = min(heard, least * heard // baskets + rng.randint(0, 1))
        own = min(size, least * size // baskets + rng.randint(0, 1))
        public, private = Fraction(told, heard) * baskets, told + Fraction(own, size) * (baskets - heard)
        known = np.array([told]), np.array([heard]), np.array([own], np.uint32), np.uint32(size)
        assert ddm.objects(Roster(Threshold(least), baskets), *known)[0] == ((public >= least) != (private >= least))
