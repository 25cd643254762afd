"""Distinct customers of items and candidates are those of a brute force, however the baskets are stored."""

import random
from collections import defaultdict
from contextlib import closing
from dataclasses import replace

import brute
import numpy as np
import pytest
from feeds import Sale, as_block

from peerd.kernels.budget import Budget, within
from peerd.kernels.parallel import using_threads
from peerd.mining.filters import Condition, Literal
from peerd.mining.levelwise import chunks, customers, local_counts
from peerd.mining.levelwise.candidates import Candidates
from peerd.mining.levelwise.counter import Counter
from peerd.mining.roll_up import RollUp
from peerd.mining.selection import Selection
from peerd.mining.window import Window
from peerd.packing.spill import SpillFile
from peerd.records.datasets import IngestPlan
from peerd.site.store.ingest.session import IngestSession
from peerd.site.store.segments import Segment
from peerd.site.store.store import Store

AT_TILL = Condition("=", "till", [Literal("in")])
CATEGORIES = {"a": "x", "b": "x", "c": "d"}


@pytest.fixture
def stored(tmp_path):
    """Ingests each block on its own, and gives the data set's segments."""

    def ingest(blocks, dataset="default"):
        for block in blocks:
            with closing(IngestSession(store, IngestPlan(dataset, again=True))) as session:
                session.begin("file")
                session.add(replace(block, ids=None))
                session.commit(10**9)
        return store.snapshot(dataset).segments

    with closing(Store(tmp_path / "store.sqlite")) as store:
        yield ingest


@pytest.fixture
def loads(monkeypatch):
    loaded, load = [], Segment.load
    monkeypatch.setattr(Segment, "load", lambda segment, *asked: loaded.append(segment) or load(segment, *asked))
    return loaded


def planning_for(usable):
    """A budget that plans as if only this much were usable, and refuses no allocation."""
    return within(type("Small", (Budget,), {"usable": usable})(10**15), "")


def random_sales(rng, count, people, times=range(10)):
    return [
        Sale("", rng.choice(times), tuple(items), rng.choice(people), rng.choice(["in", "in", "out"]))
        for items in brute.random_baskets(rng, count, "abcdefg")
    ]


def selected(sales, selection):
    renamed = CATEGORIES if selection.roll_up else {}
    return [
        replace(sale, items=[renamed.get(item, item) for item in sale.items])
        for sale in sales
        if (selection.window.since or 0) <= sale.time < (selection.window.until or 10)
        and (sale.till == "in" or not selection.where)
    ]


def check(counter, sales, rng):
    """Level by level as a round does, and for a random part of each level."""
    holders = defaultdict(set)
    for at, sale in enumerate(sales):
        for item in sale.items:
            holders[item].add(at)

    def customers_of(items):
        baskets = set(range(len(sales))).intersection(*(holders[item] for item in items))
        return len({sales[at].customer or at for at in baskets})

    names = rng.sample("abcdefgxz", 8)
    assert counter.customers.size == customers_of([])
    assert counter.customers.counts_of(names).tolist() == [customers_of([name]) for name in names]
    ranked, candidates = counter.customers.ranked(names), Candidates.pairs(np.ones(len(names), np.uint32), 2)
    while len(candidates):
        every = np.arange(len(candidates))
        expected = np.array([customers_of(names[rank] for rank in ranks) for ranks in candidates.itemsets(every)])
        for positions in np.flatnonzero([rng.random() < 0.3 for _ in every]), every:
            counts = ranked.at(candidates, positions)
            assert counts.dtype == np.uint32 and counts.tolist() == expected[positions].tolist()
        candidates = candidates.following(np.flatnonzero(expected), expected[expected > 0])


@pytest.mark.parametrize("seed", range(12))
def test_customers_in_a_store(seed, stored, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(chunks, "_STREAMED_CHUNK_BYTES", 2000)
    people = ["", "é", *(f"customer {number}" for number in range(rng.choice([1, 10, 100])))]
    files = [random_sales(rng, rng.randint(20, 60), people, times) for times in [range(10), *[range(3, 7)] * 2, [9]]]
    files.append(random_sales(rng, 20, [""]))
    segments = stored([*map(as_block, files[:-1]), replace(as_block(files[-1]), customers=None)])
    selection = Selection(
        Window(rng.choice([None, 2, 5]), rng.choice([None, 8])),
        rng.choice([None, AT_TILL]),
        rng.choice([None, RollUp.of("kind", CATEGORIES)]),
    )
    sales = [sale for file in files for sale in file]
    assert len(segments) == len(files)
    with planning_for([8000, 20_000, 10**7][seed % 3]), using_threads(rng.choice([1, 3])):
        for source in segments, as_block(sales):
            check(Counter(source, selection), selected(sales, selection), rng)


@pytest.mark.parametrize("keeps_bitmaps", [True, False])
def test_customers_whose_baskets_straddle_words(tier, keeps_bitmaps, monkeypatch):
    if not keeps_bitmaps:
        monkeypatch.setattr(local_counts, "_BITMAP_BYTES", -(10**9))
    rng = random.Random(1)
    # Rare items leave a customer's one match words away from the last basket.
    chances = dict(zip("abcdefg", [1, 1, 0.9, 0.5, 0.1, 0.02, 0.01], strict=True))
    sales = [
        Sale("", 0, tuple(item for item, chance in chances.items() if rng.random() < chance), f"c{number}", "")
        for number, baskets in enumerate([64, 64, 1, 63, 65, 128, 300, 1, 1, 600, *rng.choices(range(1, 90), k=30)])
        for _ in range(baskets)
    ]
    rng.shuffle(sales)
    for _ in range(3):
        check(Counter(as_block(sales)), sales, rng)


def test_spilled_and_empty_baskets_have_customers():
    rng = random.Random(2)
    sales = [*random_sales(rng, 50, ["", "p", "q"]), Sale("", 0, (), "r", ""), Sale("", 0, (), "", "")]
    with closing(SpillFile()) as file:
        check(Counter([*file.add(as_block(sales[:20])), *file.add(as_block(sales[20:]))]), sales, rng)
    check(Counter(as_block(sales), Selection(Window(20, None))), [], rng)


def test_whether_there_are_customers_is_known_without_reading(stored, loads):
    rng = random.Random(3)
    without = replace(as_block(random_sales(rng, 9, [""], [1])), customers=None)
    segments = stored([without, as_block(random_sales(rng, 9, ["p"], [5]))])
    loads.clear()
    assert Counter(without).customers is None
    assert Counter([]).customers is None
    assert Counter(segments, Selection(Window(None, 3))).customers is None
    assert Counter(segments).customers is not None
    assert not loads


def test_a_later_round_reuses_the_counts_and_no_chunk_keeps_customers(stored, loads):
    rng = random.Random(4)
    sales = random_sales(rng, 60, ["", "p", "q", "r"])
    segments = stored([as_block(sales[:20]), as_block(sales[20:40])])
    first = Counter(segments)
    size = first.customers.size
    loads.clear()
    assert Counter(segments, earlier=[first]).customers.size == size and not loads
    assert [chunk.load().customers for chunk in first.chunks] == [None]
    check(Counter(stored([as_block(sales[40:])]), earlier=[first]), sales, rng)


@pytest.mark.parametrize(("usable", "passes"), [(10**7, {0}), (20_000, range(2, 9))])
def test_only_baskets_that_do_not_fit_are_read_for_each_level(usable, passes, stored, loads):
    sales = [Sale("", 0, ("a", "b", "c"), f"c{number % 70}", "") for number in range(300)]
    counter, pairs = Counter(stored([as_block(sales)])), Candidates.pairs(np.ones(3, np.uint32), 2)
    with planning_for(usable):
        ranked = counter.customers.ranked("abc")
        ranked.at(pairs, np.arange(3))
        loads.clear()
        assert ranked.at(pairs, np.arange(3)).tolist() == [70] * 3
    assert len(loads) in passes


@pytest.mark.parametrize(("guests", "most"), [(0, 100), (500, 250)])
def test_groups_that_memory_refuses_are_split_whatever_one_customer_holds(guests, most, stored, monkeypatch):
    rng, index = random.Random(5), customers.IndexedRows
    people = ["guest"] * guests + [f"c{number}" for number in range(500)]
    files = [[Sale("", 0, tuple(rng.sample("abcdefg", 3)), rng.choice(people), "") for _ in range(200)] for _ in "1234"]

    def refusing(rows, *others):
        if len(rows) > most:
            raise MemoryError
        return index(rows, *others)

    monkeypatch.setattr(customers, "IndexedRows", refusing)
    with planning_for(70_000):
        check(Counter(stored(map(as_block, files))), [sale for file in files for sale in file], rng)
