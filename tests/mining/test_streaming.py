"""Baskets that are counted in passes over the disk give the same answers as a brute force."""

import random
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import brute
import numpy as np
import pytest
from answers import itemsets_of

from peerd.errors import Code, InputError, PeerdError
from peerd.kernels.budget import Budget, within
from peerd.kernels.parallel import using_threads
from peerd.mesh.simulator import simulate
from peerd.mining.cells import Cells
from peerd.mining.filters import Condition, Literal
from peerd.mining.levelwise import chunks, passes
from peerd.mining.levelwise.counter import Counter
from peerd.mining.query import Query
from peerd.mining.roll_up import RollUp
from peerd.mining.selection import Selection
from peerd.mining.skew import spread
from peerd.mining.texts import Texts
from peerd.mining.thresholds import Threshold
from peerd.mining.window import Window
from peerd.packing.spill import SpilledBlock, SpillFile
from peerd.protocols.core.closing import digest
from peerd.protocols.private import itemset_levels
from peerd.protocols.registry import PROTOCOLS
from peerd.readers.quest import Quest
from peerd.results.result import Result

IN_SHOP = Condition("=", "Shop", [Literal("in")])
SHOPS = ["", "in", "out"]
CATEGORIES = {"a": "x", "b": "x", "c": "d"}


class SmallBudget(Budget):
    """Plans as if only this much were usable, and refuses no allocation."""

    usable = 0

    def __init__(self, usable):
        super().__init__(10**15)
        self.usable = usable

    def make_room(self, size):
        return True


@pytest.fixture
def spill(monkeypatch):
    monkeypatch.setattr(chunks, "_STREAMED_CHUNK_BYTES", 300)
    with closing(SpillFile()) as file:
        yield file


@pytest.fixture
def loads(monkeypatch):
    loaded, load = [], SpilledBlock.load
    monkeypatch.setattr(SpilledBlock, "load", lambda block, *asked: loaded.append(block) or load(block, *asked))
    return loaded


def timed(lists, times, shops=None):
    columns = (
        {"shop": Cells(np.array([SHOPS.index(shop) for shop in shops], np.uint32), Texts.of(SHOPS))} if shops else {}
    )
    return replace(brute.as_baskets(lists), times=np.array(times, np.int64), columns=columns)


def split(spill, baskets, cuts):
    edges = [0, *sorted(cuts), len(baskets)]
    return [part for span in pairwise(edges) for part in spill.add(baskets.slice(*span))]


def random_site(rng, spill, selection):
    """Its parts, and the baskets that the selection means."""
    lists = [basket for _ in range(rng.randint(1, 3)) for basket in brute.random_baskets(rng, rng.randint(5, 30))]
    lists.sort(key=rng.choice([len, sorted, lambda _: 0, lambda _: rng.random()]), reverse=rng.random() < 0.5)
    times = rng.choice([sorted, list])([rng.randrange(10) for _ in lists])
    shops = [rng.choice(["in", "in", "out"]) for _ in lists]
    # The private protocol needs a basket at every site.
    times[0], shops[0] = 5, "in"
    meant = [
        [CATEGORIES.get(item, item) for item in basket] if selection.roll_up else basket
        for basket, time, shop in zip(lists, times, shops, strict=True)
        if (selection.window.since or 0) <= time < (selection.window.until or 10)
        and (shop == "in" or not selection.where)
    ]
    cuts = rng.choices(range(len(lists)), k=rng.randint(0, 8))
    return split(spill, timed(lists, times, shops), cuts), meant


@pytest.mark.parametrize("protocol", [name for name in PROTOCOLS if name != "darci"])
def test_every_protocol_streams_exactly(protocol, spill, monkeypatch):
    for seed in range(8):
        rng = random.Random(f"{protocol} {seed}")
        monkeypatch.setattr(passes, "_BYTES_PER_PREDICTED", rng.choice([0.01, 0.01, 1, 64]))
        monkeypatch.setattr(passes, "_MOST_LOOKED_PAST", rng.choice([0, 1000]))
        monkeypatch.setattr(passes, "_MOST_COUNTS_PER_THREAD", rng.choice([0, 1000]))
        monkeypatch.setattr(itemset_levels, "_FEW_PAIRS", rng.choice([0, 1000]))
        selection = Selection(
            Window(rng.choice([None, 2, 5]), rng.choice([None, 6, 8])),
            rng.choice([None, IN_SHOP]),
            rng.choice([None, None, RollUp.of("kind", CATEGORIES)]),
        )
        sites = {f"s{site}": random_site(rng, spill, selection) for site in range(3)}
        pooled = [basket for _, meant in sites.values() for basket in meant]
        threshold, target = Threshold(Fraction(rng.choice([1, 3, 6]), 20)), rng.choice(["all", "closed"])
        query = Query(threshold, target, rng.choice([None, None, 3]), protocol=protocol, by_site=protocol != "private")
        with within(SmallBudget(rng.choice([100, 400, 1000, 4000, 10**6])), ""), using_threads(rng.choice([1, 3])):
            counters = {name: Counter(parts, selection) for name, (parts, _) in sites.items()}
            outcome = simulate(counters, query).outcome
            skew = spread(list(counters.values()), threshold)
        expected = brute.itemsets(pooled, threshold.overall(len(pooled)), target, query.max_len)
        assert itemsets_of(Result.of_round(outcome, 0)) == expected, seed
        held = {name: Counter(brute.as_baskets([set(one) for one in meant])) for name, (_, meant) in sites.items()}
        assert skew == spread(list(held.values()), threshold), seed
        if query.by_site:
            reference = simulate(held, query).outcome
            assert outcome.sites == reference.sites, seed
            for streamed, in_memory in zip(outcome.site_counts, reference.site_counts, strict=True):
                assert list(map(list, streamed)) == list(map(list, in_memory)), seed


def test_darci_runs_on_parts_that_fit_and_fails_by_name_otherwise(spill):
    lists = brute.random_baskets(random.Random(3), 60)
    parts, query = split(spill, brute.as_baskets(lists), [20, 40]), Query(Threshold(6), protocol="darci")
    with within(SmallBudget(10**6), ""):
        outcome = simulate({"a": Counter(parts)}, query).outcome
    assert itemsets_of(Result.of_round(outcome, 0)) == brute.itemsets(lists, 6)
    with within(SmallBudget(100), ""), pytest.raises(PeerdError, match="--protocol lean") as failure:
        simulate({"a": Counter(parts)}, query)
    assert failure.value.code == Code.OUT_OF_MEMORY


def test_a_good_sample_makes_one_pass_enough(spill, loads, monkeypatch):
    monkeypatch.setattr(passes, "_BYTES_PER_PREDICTED", 1)
    baskets = Quest.named("T10I4D160K", items=200, patterns=100).baskets()
    parts, query = split(spill, baskets, range(10_000, 160_000, 10_000)), Query(Threshold(Fraction(1, 50)))
    with within(SmallBudget(2_000_000), ""):
        lattice = simulate({"a": Counter(parts)}, query).outcome.lattice
    assert len(lattice.levels) >= 5
    assert len(loads) <= len(parts) + 2
    assert digest(lattice) == digest(simulate({"a": baskets}, query).outcome.lattice)


def test_a_round_goes_on_from_disk_when_its_baskets_give_way(spill, loads):
    lists, budget = [list("abcde"), list("abcd"), list("abc"), list("bcde"), list("ade")] * 8, SmallBudget(10**6)
    parts = split(spill, brute.as_baskets(lists), [10, 30])

    def squeeze(progress):
        if progress.level == 2:
            assert budget.loaded.give_way() and budget.ranked.give_way()
            loads.clear()

    with within(budget, ""):
        outcome = simulate({"a": Counter(parts)}, Query(Threshold(8), protocol="cd"), on_progress=squeeze).outcome
    assert loads
    assert itemsets_of(Result.of_round(outcome, 0)) == brute.itemsets(lists, 8)


def test_a_window_reads_only_the_parts_that_it_touches(spill, loads):
    parts = split(spill, timed(["ab"] * 9, range(9)), [3, 6])
    assert Counter(parts, Selection(Window(2, 6))).size == 4
    assert loads == parts[:2]
    assert Counter(parts, Selection(Window(since=9))).size == 0


def test_a_window_needs_a_time_even_for_parts_that_it_does_not_read(spill):
    parts = [*spill.add(timed(["ab"] * 3, range(3))), *spill.add(brute.as_baskets(["ab"] * 2))]
    with pytest.raises(InputError, match="2 of 5 have none"):
        Counter(parts, Selection(Window(since=1)))


def test_a_filter_needs_its_column_only_in_the_parts_that_it_reads(spill):
    parts = [*spill.add(timed(["ab"] * 2, [0, 1])), *spill.add(timed(["ab"] * 2, [2, 3], ["in", "out"]))]
    assert Counter(parts, Selection(Window(since=2), IN_SHOP)).size == 1
    with pytest.raises(InputError, match="--keep-column"):
        _ = Counter(parts, Selection(Window(since=1), IN_SHOP)).size


def test_a_later_counter_reads_only_the_parts_that_are_new(spill, loads, monkeypatch):
    monkeypatch.setattr(chunks, "_KEPT_CHUNK_BYTES", 100)
    parts, query = split(spill, brute.as_baskets(["ab"] * 15), [5, 10]), Query(Threshold(2), protocol="cd")
    simulate({"a": (earlier := Counter(parts[:2]))}, query)
    loads.clear()
    assert simulate({"a": Counter(parts, earlier=[earlier])}, query).outcome.lattice.baskets == 15
    assert loads == parts[2:]
