"""The DARCI paper's examples, our corrections to it, and the look-up of supports in closed sets."""

import random
from fractions import Fraction
from itertools import combinations

import brute
import numpy as np
import pytest
from meshes import answer_of, as_sites, from_counts

from peerd import limits
from peerd.errors import LimitError
from peerd.mesh.simulator import simulate
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.rows import Rows
from peerd.mining.thresholds import Threshold
from peerd.protocols import darci
from peerd.protocols.coding.payload import Reader
from peerd.protocols.core.level import Supports
from peerd.protocols.core.messages import Kind
from peerd.protocols.core.participant import Participant
from peerd.protocols.core.roster import Roster
from peerd.protocols.darci.closed_sets import ClosedSets, DerivedSupports, pack_closed_sets

TABLE_1 = ["abde", "bce", "abde", "abce", "abcde", "bcd"]


def listed(text):
    return {frozenset(entry.split(":")[0]): int(entry.split(":")[1]) for entry in text.split()}


def run(sites, support, **options):
    """The answer, and how many counts each site sent in each kind of message."""
    sent = {}

    def tally(sender, send):
        sent[sender, send.message.kind] = sent.get((sender, send.message.kind), 0) + send.counts

    query = Query(Threshold(Fraction(support)), protocol="darci", **options)
    return answer_of(simulate(as_sites(sites), query, tap=tally).outcome), sent


def through_the_wire(itemsets, counts, item_count):
    payload, _ = pack_closed_sets(Rows.of(itemsets), np.array(counts, np.uint32), item_count, 1)
    return ClosedSets.read(Reader(payload), item_count, max(counts, default=1), 1)


def supports_in(derived, candidates, site):
    keys, counts = derived.supports()[site]
    return dict(zip(map(tuple, candidates.itemsets(keys).tolist()), counts.tolist(), strict=True))


def test_example_1_has_19_frequent_itemsets_and_7_closed():
    sites = {"one": TABLE_1, "other": []}
    frequent, sent = run(sites, "1/2")
    assert frequent == listed(
        "b:6 e:5 a:4 c:4 d:4 ab:4 ae:4 bc:4 bd:4 be:5 abe:4 ad:3 ce:3 de:3 abd:3 ade:3 bce:3 bde:3 abde:3"
    )
    assert run(sites, "1/2", target="closed")[0] == listed("b:6 be:5 abe:4 bd:4 bc:4 abde:3 bce:3")
    assert sent[0, Kind.LFCI] == 6, "all but b, which is a single item"


def test_example_2_leaves_the_first_site_silent():
    sizes, counts = [35, 25, 40], [10, 12, 10]
    sites = {f"S{site + 1}": from_counts(sizes[site], {"a": counts[site]}) for site in range(3)}
    query = Query(Threshold(Fraction(2, 5)))
    participant = Participant(sorted(sites), 0, 0, query, Counter(brute.as_baskets(sites["S1"])))
    reports = {1: Supports(np.array(["a"], object), np.array([12], np.uint32))}
    partial_sums = darci.partial_sums_of(participant, Roster(query.threshold, 100, sizes), reports)
    assert darci.best_scenario(partial_sums, 0, np.array([10], np.uint32)).tolist() == [37]
    frequent, sent = run(sites, "0.4")
    assert not frequent
    assert [sent[site, Kind.LOCAL_LARGE] + sent[site, Kind.SUPPORT] for site in range(3)] == [0, 1, 0]


def test_example_3_takes_each_sites_largest_closed_superset(tier):
    figure_5 = ["abcd:5 bd:7", "abcd:5 bcd:6", "bcd:5 acd:5 cde:5 ab:5 cd:6"]
    closed = {}
    for site, column in enumerate(map(listed, figure_5)):
        closed[site] = through_the_wire([sorted(map("abcde".index, items)) for items in column], [*column.values()], 5)
    pairs = Candidates.pairs(np.full(5, 20), 30)
    supports = [supports_in(DerivedSupports.of_pairs(closed, pairs), pairs, site) for site in range(3)]
    cd, ce, de, bd = (2, 3), (2, 4), (3, 4), (1, 3)
    assert [site[cd] for site in supports] == [5, 6, 6]
    assert [site[bd] for site in supports] == [7, 6, 5]
    assert [(site.get(ce), site.get(de)) for site in supports] == [(None, None), (None, None), (5, 5)]


def test_a_silent_site_may_hold_more_than_the_papers_bound():
    # At 25% of 10 baskets the paper allows a silent site 1.5. These hold 2 each, and the total just reaches σ = 8.
    sites = {name: from_counts(10, {"a": count}) for name, count in [("p", 4), ("q", 2), ("r", 2)]}
    assert run(sites, "1/4")[0] == listed("a:8")


def test_closed_sets_longer_than_max_len_are_still_sent():
    assert run({"p": ["abcd"] * 3, "q": ["abcd"]}, "1", max_len=2)[0] == brute.itemsets(["abcd"] * 4, 4, max_len=2)


def test_too_many_closed_sets_stop_the_round_with_a_way_out(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LOCAL_CLOSED_ITEMSETS", 20)
    sites = {"calm": ["abcdef"] * 6, "wild": list(combinations("abcdef", 5))}
    with pytest.raises(LimitError, match=r"site wild has more than 20 closed itemsets.*--protocol lean"):
        run(sites, "1/6")


def test_a_closed_set_with_too_many_pairs_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CANDIDATES_PER_LEVEL", 1000)
    with pytest.raises(LimitError, match="too many pairs"):
        DerivedSupports.of_pairs({0: through_the_wire([range(40)], [1], 40)}, Candidates.pairs(np.full(40, 9), 10))


@pytest.mark.parametrize(("item_count", "size", "longest"), [(7, 40, 7), (16, 9000, 9), (60, 13_000, 4)])
def test_look_up_finds_the_largest_count_among_supersets(tier, item_count, size, longest):
    rng = random.Random(size)
    itemsets = {tuple(sorted(rng.sample(range(item_count), rng.randint(2, longest)))) for _ in range(size)}
    counts = [rng.randint(1, 3000) for _ in itemsets]
    closed = {0: through_the_wire(itemsets, counts, item_count), 1: through_the_wire([], [], item_count)}
    candidates = Candidates.pairs(np.full(item_count, 9), 10, last_level=5)
    derived = DerivedSupports.of_pairs(closed, candidates)
    while True:
        best = {}
        for itemset, count in zip(itemsets, counts, strict=True):
            for subset in combinations(itemset, candidates.length):
                best[subset] = max(best.get(subset, 0), count)
        wanted = set(map(tuple, candidates.itemsets(np.arange(len(candidates))).tolist()))
        assert supports_in(derived, candidates, 0) == {subset: best[subset] for subset in wanted & best.keys()}
        assert supports_in(derived, candidates, 1) == {}
        frequent = np.flatnonzero([rng.random() < 0.85 for _ in wanted])
        candidates = candidates.following(frequent, np.full(len(frequent), 5))
        if not len(candidates):
            break
        derived = derived.following(frequent, candidates)
    assert len(candidates.levels) >= 3
